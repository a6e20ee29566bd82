"""Finds the table or column that a user means by a name."""

from collections.abc import Mapping
from contextlib import suppress

from metadata_assets.catalog.facts import Dataset, Node
from metadata_assets.errors import InputError, did_you_mean


def matching_tables(datasets: Mapping[Node, Dataset], name: str) -> list[Node]:
    """Exact spelling first, then any letter case, then an ending of the name."""
    folded = name.casefold()
    source, _, rest = folded.partition(".")
    spellings = {node: (dataset.label, node.name) for node, dataset in datasets.items()}
    lowered = {node: (label.casefold(), full.casefold()) for node, (label, full) in spellings.items()}
    return (
        [node for node, names in spellings.items() if name in names]
        or [node for node, names in lowered.items() if folded in names]
        or [node for node, names in lowered.items() if any(n.endswith(f".{folded}") for n in names)]
        # `source.table` for a table in some schema, and `source.schema.table` for one in the default schema.
        or [
            node
            for node, (label, full) in lowered.items()
            if label.startswith(f"{source}.") and f".{full}".endswith(f".{rest}")
        ]
    )


def find_table(datasets: Mapping[Node, Dataset], name: str) -> Node:
    found = matching_tables(datasets, name)
    if len(found) > 1:
        choices = ", ".join(sorted(datasets[node].label for node in found))
        raise InputError(f'"{name}" could be any of {choices}. Write more of the name.')
    if not found:
        raise InputError(f'no table "{name}". {did_you_mean(name, (d.label for d in datasets.values()))}')
    return found[0]


def find_column(dataset: Dataset, name: str) -> str:
    names = [column.name for column in dataset.columns]
    for found in (name, *(known for known in names if known.casefold() == name.strip().casefold())):
        if found in names:
            return found
    raise InputError(f'no column "{name}" in {dataset.label}. {did_you_mean(name, names)}')


def find(datasets: Mapping[Node, Dataset], name: str) -> tuple[Node, str | None]:
    """Reads `TABLE` or `TABLE.COLUMN`, either of which may hold dots."""
    if not matching_tables(datasets, name):
        parts = name.split(".")
        for cut in range(len(parts) - 1, 0, -1):
            if matching_tables(datasets, table := ".".join(parts[:cut])):
                node = find_table(datasets, table)
                return node, find_column(datasets[node], ".".join(parts[cut:]))
    return find_table(datasets, name), None


def find_every(datasets: Mapping[Node, Dataset], name: str) -> list[tuple[Node, str | None]]:
    """All that an ambiguous name could mean."""
    found = []
    for table in (name, name.rpartition(".")[0]):
        for node in matching_tables(datasets, table):
            with suppress(InputError):
                found.append(find({node: datasets[node]}, name))
    return found
