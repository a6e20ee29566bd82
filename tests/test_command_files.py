"""A file that a command cannot use is named, without a traceback."""

from pathlib import Path

import pytest

from metadata_assets.errors import InputError
from tests.support.evidence import assay, decide


@pytest.mark.parametrize("schema", ["[" * 100_000, "1" * 5000], ids=["deep", "long"])
def test_a_schema_beyond_what_json_reads(folder, schema):
    folder.write("view.sql", "select 1")
    folder.write("schema.json", schema)
    with pytest.raises(InputError, match=r"^schema\.json: nested too deeply, or a number is too long\.$"):
        assay(folder, "lineage", "sql", "view.sql", "--schema", "schema.json")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="Only Linux has a disk that is always full.")
def test_a_checkpoint_on_a_full_disk(folder):
    decide(folder.store)
    with pytest.raises(InputError, match=r"^/dev/full: cannot be written: No space left on device\.$"):
        assay(folder, "audit", "checkpoint", "--out", "/dev/full")
