"""The datasets that an erasure would change, and the legal holds that forbid it."""

from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from metadata_assets.catalog.graph import Graph
from metadata_assets.config.model import HUB
from metadata_assets.config.workspace import Workspace
from metadata_assets.erasure.copies import landed_tables
from metadata_assets.erasure.delta_files import delta_tables
from metadata_assets.erasure.person import Person, Saved
from metadata_assets.erasure.search import Search, search_files
from metadata_assets.erasure.values import Terms
from metadata_assets.harvest.own_tables import warehouse_path
from metadata_assets.reliability.holds import LegalHold, holds_on
from metadata_assets.store.database import Store


class HeldError(Exception):
    """A legal hold said no. Nothing was erased."""

    def __init__(self, holds: Sequence[LegalHold]) -> None:
        named = "; ".join(f"{hold.dataset} ({hold.reason})" for hold in holds)
        super().__init__(f"A legal hold forbids this erasure: {named}. Try again once it is lifted.")
        self.holds = holds


def datasets_of(store: Store, saved: Saved, person: Person, found: Search) -> list[str]:
    names = set()
    for part in person.parts:
        names |= {*part.values["source"].drop_nulls(), *saved[part.entity][1].filter(part.is_theirs)["table"]}
    entities = {part.entity for part in person.parts}
    for table in delta_tables(store.home):
        folder = f"{table.relative_to(store.home).as_posix()}/"
        if table.name in entities or any(place.startswith(folder) for place in found.found):
            names.add(f"{table.parent.name}.{table.name}")
    landed = landed_tables(store).items()
    names |= {str(table) for path, table in landed if path.relative_to(store.home).as_posix() in found.found}
    # A mart may know them by their mdm_id alone.
    hub = warehouse_path(store.home)
    by_id = search_files(store, Terms(cells=[[i] for part in person.parts for i in part.mdm_ids]), [hub])
    for how in (*found.found.get(hub.name, ()), *by_id.found.get(hub.name, ())):
        if how.startswith("table "):
            names.add(f"{HUB}.{how.removeprefix('table ').removeprefix('main.')}")
    return sorted(names)


def holds_against(
    connection: sa.Connection, workspace: Workspace | None, datasets: Iterable[str]
) -> list[LegalHold]:
    graph = Graph(connection)
    found = {hold.dataset: hold for name in datasets for hold in holds_on(graph, workspace, name)}
    return [found[name] for name in sorted(found)]
