"""What the store knows of a period, read at one moment, for the controls and the pack."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa

from metadata_assets.catalog.graph import Graph, take_turn
from metadata_assets.config.model import Config
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.evidence.notary import Kept, kept_checkpoints
from metadata_assets.evidence.period import Period
from metadata_assets.evidence.registers import FINDINGS, Record, Register
from metadata_assets.evidence.regulatory import Report, regulatory_reports
from metadata_assets.evidence.verdicts import Judgement, judgements
from metadata_assets.evidence.verification import Verification, dropped_tables, verify_ledger
from metadata_assets.store.database import Store


@dataclass(frozen=True)
class Observed:
    store: Store
    connection: sa.Connection
    workspace: Workspace | None
    period: Period
    kept: Kept
    is_present: bool = False
    """Whether the graph as it stands will do for the period's end. A server has that one at hand."""
    verified: Verification | None = None
    """If the ledger was checked just before."""

    @cached_property
    def config(self) -> Config:
        return self.workspace.config if self.workspace else Config()

    @cached_property
    def graph(self) -> Graph:
        """As of the period's end."""
        return Graph(self.connection, None if self.is_present else self.period.end)

    @cached_property
    def verification(self) -> Verification:
        """Of the whole ledger, as it is now."""
        return self.verified or verify_ledger(self.connection, self.kept)

    @cached_property
    def records(self) -> dict[Register, list[Record]]:
        """The period's. One that disagrees with the ledger is no evidence, and is left out."""
        return {
            register: [record for record in found if register.belongs_to(record, self.period)]
            for register, found in self.verification.records.items()
        }

    @cached_property
    def judgements(self) -> list[Judgement]:
        return judgements(self.records)

    @cached_property
    def reports(self) -> list[Report]:
        graph, config = self.graph, self.config
        return graph.remembered("regulatory reports", None, lambda: regulatory_reports(graph, config), config)

    def findings(self, kind: str) -> list[Record]:
        """Those that were open at any time in the period."""
        return [finding for finding in self.records[FINDINGS] if finding["kind"] == kind]


@contextmanager
def observing(
    store: Store, workspace: Workspace | None, period: Period, *, is_present: bool = False
) -> Iterator[Observed]:
    kept = kept_checkpoints(store)
    with store.read() as connection:
        if dropped := dropped_tables(connection):
            raise InputError(f"The store has lost its table {dropped[0]}. Restore it from a backup.")
        # The ledger only grows, and a server's other questions wait for as long as this has the turn.
        verified = verify_ledger(connection, kept) if is_present else None
    with store.read() as connection:
        if is_present:
            take_turn(connection)
        yield Observed(store, connection, workspace, period, kept, is_present, verified)
