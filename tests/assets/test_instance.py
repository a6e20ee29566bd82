"""The user's own settings for Dagster."""

import pytest
import yaml

from metadata_assets.assets.instance import OWN_SETTINGS, prepare_instance
from metadata_assets.errors import InputError

NESTED = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9))
REFUSED = {
    "anchors that stand for a billion values": (NESTED, "its anchors repeat over 1,000,000 values"),
    "an anchor that contains itself": ("a: &a [*a]", "an anchor contains itself"),
    "an open quote": ('a: 1\nb: "2', ":2: is not valid YAML"),
    "a list": ("[a]", "must hold the keys of a dagster.yaml"),
    "storage": ("storage: {}", "`storage` is Assay's to set"),
    "an unknown key": ("colour: red", "Dagster refuses these settings"),
}


def prepared(folder, own):
    folder.write("assay.yaml", "sources: {}")
    folder.write(OWN_SETTINGS, own)
    return yaml.safe_load((prepare_instance(folder.workspace) / "dagster.yaml").read_text())


def test_own_settings_go_over_assays_and_may_use_anchors(folder):
    own = "concurrency: {runs: {max_concurrent_runs: &n 5}, pools: {default_limit: *n}}\nnux: null"
    settings = prepared(folder, own)
    assert settings["concurrency"]["pools"] == {"granularity": "run", "default_limit": 5}
    assert "nux" not in settings


@pytest.mark.parametrize(("own", "message"), REFUSED.values(), ids=REFUSED)
def test_bad_settings_are_refused_by_the_files_name(folder, own, message):
    with pytest.raises(InputError, match=f"{OWN_SETTINGS}.*{message}"):
        prepared(folder, own)
