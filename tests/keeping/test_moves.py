from metadata_assets.catalog.facts import Column, Dataset, Derivation
from metadata_assets.harvest.emitter import Emitter
from metadata_assets.harvest.own_tables import published_node
from tests.support.evidence import assay
from tests.support.hub import Hub


def publish(hub):
    store = hub.folder.store
    with Emitter(store).run("golden.person") as run:
        for table in ("golden", "crosswalk"):
            dataset = Dataset(f"{table}.person", "delta", (Column("city", "VARCHAR"),))
            run.outputs[published_node(store.home, table, "person")] = (dataset, Derivation(frozenset()))


def test_the_next_run_moves_the_hubs_tables_with_their_tags(folder, new):
    publish(old := Hub(folder))
    assay(folder, "tag", "add", "golden.person.city", "CONFIDENTIAL")
    old.command("backup", "b.zip")
    new.command("restore", folder.path / "b.zip")
    publish(new)
    before, after = (str(hub.command("export")["datasets"]) for hub in (old, new))
    assert "CONFIDENTIAL" in after
    assert after == before.replace(str(folder.path), str(new.folder.path))
