"""What a run found in the sample company, scored against its known truth."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from metadata_assets.catalog.graph import Graph
from metadata_assets.config.workspace import Workspace
from metadata_assets.contracts.state import contract_states
from metadata_assets.evidence.controls.assessment import assess
from metadata_assets.evidence.observed import observing
from metadata_assets.evidence.period import Period
from metadata_assets.mastering.evaluation import predicted_clusters
from metadata_assets.mastering.matching.scoring import pairwise_scores
from metadata_assets.mastering.publication import latest_publication
from metadata_assets.quality.history import latest, latest_scans
from metadata_assets.reliability.freshness import freshness_report
from metadata_assets.store.database import Store


@dataclass(frozen=True)
class EntitySummary:
    entity: str
    records: int
    golden_records: int
    rejected: int
    to_review: int
    precision: float
    recall: float


@dataclass(frozen=True)
class Summary:
    sources: int
    tables: int
    columns: int
    derived_tables: int
    traced_tables: int
    edges: int
    entities: list[EntitySummary]
    rows_read: int
    rows_quarantined: int
    states: dict[str, dict[str, int]]
    """Of checks, contracts, sources and controls: how many are in each state."""


def summarise(workspace: Workspace) -> Summary:
    store, now = Store(workspace.home), datetime.now(UTC)
    with store.read() as connection:
        graph = Graph(connection)
        harvested = [
            table for source in workspace.config.sources for table in graph.harvested(source).values()
        ]
        derived = graph.derived()
        with_gaps = [node for node in derived if graph.gaps(node)]
        edges = [edge for edge in graph.edges() if edge.link.is_edge]
        scans = latest_scans(connection)
        states: dict[str, list[str]] = {
            "checks": [result.status.replace("_", " ") for result in latest(connection)],
            "contracts": [contract.state for contract in contract_states(connection, workspace)],
            "sources": [e.state for e in freshness_report(graph, workspace, now) if e.kind == "source"],
        }
    with observing(store, workspace, Period.recent(now)) as observed:
        states["controls"] = [result.status for result in assess(observed)]

    truth = pl.read_csv((workspace.root / "truth.csv").read_bytes())
    entities = []
    for entity in workspace.config.entities:
        if publication := latest_publication(store, entity):
            crosswalk = publication.read("crosswalk")
            scores = pairwise_scores(
                predicted_clusters(crosswalk), truth.filter(entity=entity).drop("entity")
            )
            counts = (publication.read(table).height for table in ("golden", "quarantine", "review"))
            golden, rejected, to_review = counts
            entities.append(
                EntitySummary(
                    entity, crosswalk.height, golden, rejected, to_review, scores.precision, scores.recall
                )
            )
    return Summary(
        sources=len(workspace.config.sources),
        tables=len(harvested),
        columns=sum(len(table.columns) for table in harvested),
        derived_tables=len(derived),
        traced_tables=len(derived) - len(with_gaps),
        edges=len(edges),
        entities=entities,
        rows_read=sum(scan.rows_read for scan in scans),
        rows_quarantined=sum(scan.rows_quarantined for scan in scans),
        states={name: dict(Counter(found).most_common()) for name, found in states.items()},
    )
