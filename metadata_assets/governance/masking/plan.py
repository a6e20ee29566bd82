"""Which mask each column gets."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, get_args

from metadata_assets.catalog.facts import Node, Spot
from metadata_assets.catalog.lookup import Lookup
from metadata_assets.config.governance import Mask
from metadata_assets.governance.tags import Tag, Tags

VIEW_SCHEMA = "masked_{schema}"
PRIVATE_SCHEMA = "assay_private"


class MaskedColumn(NamedTuple):
    name: str
    type: str | None
    mask: Mask
    tags: tuple[Tag, ...]
    """Those that ask for a mask."""


class MaskedTable(NamedTuple):
    node: Node
    label: str
    path: tuple[str, ...]
    """Database, schema and table, as far as they are known. A file has none."""
    is_view: bool
    columns: tuple[MaskedColumn, ...]

    @property
    def masked(self) -> list[MaskedColumn]:
        return [column for column in self.columns if column.mask != "none"]


def plan(tags: Tags, names: Sequence[str]) -> list[MaskedTable]:
    """A name is a table, or a source for those of its tables that need a mask. No name is every source."""
    graph, tables = tags.graph, list[MaskedTable]()
    if not names:
        return _needing_masks(tags, graph.tables())
    for name in names:
        if harvested := graph.harvested(name):
            tables += _needing_masks(tags, harvested)
        else:
            tables.append(_table(tags, Lookup(graph).table(name)))
    return list({table.node: table for table in tables}.values())


def strongest(masks: Iterable[Mask], default: Mask) -> Mask:
    return max(masks, key=get_args(Mask).index, default=default)


def _needing_masks(tags: Tags, nodes: Iterable[Node]) -> list[MaskedTable]:
    tables = [_table(tags, node) for node in nodes]
    # A harvest finds the masked views too.
    views = {(*t.path[:-2], VIEW_SCHEMA.format(schema=t.path[-2]), t.path[-1]) for t in tables if t.path[1:]}
    return [table for table in tables if table.masked and table.path not in views]


def _table(tags: Tags, node: Node) -> MaskedTable:
    table, columns = tags.graph.dataset(node), []
    for column in table.columns:
        asking = [
            tag
            for tag in tags.of(Spot(node, column.name))
            if tags.vocabulary.mask(tag.name) != "none" and (tag.is_certain or tags.settings.mask_may_contain)
        ]
        mask = strongest((tags.vocabulary.mask(tag.name) for tag in asking), default="none")
        columns.append(MaskedColumn(column.name, column.type, mask, tuple(asking)))
    # Only a harvest knows where a name with dots in it is cut.
    within = ".".join(table.location)
    if within and (database := node.name.removesuffix(f".{within}")) != node.name:
        path = (database, *table.location)
    else:
        path = () if "/" in node.name else tuple(node.name.split("."))
    return MaskedTable(
        tags.graph.identity.canonical(node), table.label, path, table.kind.endswith("view"), tuple(columns)
    )
