"""Follows tables whose names change although they stay what they were, so that they hand on their tags."""

from collections.abc import Mapping
from datetime import datetime

import sqlalchemy as sa

from metadata_assets.catalog.facts import Dataset, Ending, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.history import Observation, Recorder, Witness


def record_moves(
    connection: sa.Connection, witness: str, written: Mapping[Node, Dataset], at: datetime
) -> None:
    """The names of the hub's tables hold the path of the home. Their labels stay when that moves."""
    job, successors = Witness(connection, witness), {table.label: node for node, table in written.items()}
    for node in sorted(job.subjects(Dataset).keys() - written.keys()):
        if successor := successors.get(Graph(connection).label(node)):
            job.retract(node, Dataset, at)
            job.observe(node, Ending(at.isoformat(), successor), at)


def record_placements(
    connection: sa.Connection, witness: str, namespace: str, found: Mapping[Node, Dataset], at: datetime
) -> None:
    """dbt's models have a `namespace` of their own until their warehouse is a source."""
    successors = {table.label: node for node, table in found.items()}
    Recorder(connection).add(
        Observation(witness, node, at, Ending(at.isoformat(), successor))
        for node, table in Graph(connection).said_by(witness, Dataset).items()
        if node not in found and (successor := successors.get(table.label))
        if node.namespace == namespace != successor.namespace
    )
