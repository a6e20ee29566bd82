import json

import pytest

from metadata_assets.catalog.facts import Job
from metadata_assets.catalog.runs import FAILED, last_finished_runs
from metadata_assets.catalog.witnesses import OWN_JOBS
from metadata_assets.harvest.dbt import model_label
from metadata_assets.hub.dbt_failures import report_failures

MODEL = "model.shop.orders"


@pytest.mark.parametrize(
    ("statuses", "has_failed"),
    [
        (["error"], True),
        (["partial success"], True),
        (["error", "skipped"], True),
        (["error", "success"], False),
        (["success"], None),
    ],
)
def test_a_model_has_failed_until_it_is_built_whole(store, tmp_path, statuses, has_failed):
    (tmp_path / "manifest.json").write_text("{}")
    for status in statuses:
        run = {"args": {"which": "build"}, "results": [{"unique_id": MODEL, "status": status}]}
        (tmp_path / "run_results.json").write_text(json.dumps(run))
        report_failures(store, "shop", tmp_path)
    with store.read() as connection:
        (last,) = last_finished_runs(connection, [Job(OWN_JOBS, model_label("shop", MODEL))], None)
    assert (last and last.state in FAILED) == has_failed
