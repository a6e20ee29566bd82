"""What the command and the GitHub App ask of the catalog."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from metadata_assets.catalog.declarations import declare_if_changed
from metadata_assets.catalog.facts import Spot
from metadata_assets.catalog.graph import Graph
from metadata_assets.config.gate import GateSettings
from metadata_assets.config.model import Config
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.gate.catalog import runs
from metadata_assets.gate.catalog.files import File, Read
from metadata_assets.gate.catalog.matching import Settings, compare_settings, parse_settings
from metadata_assets.gate.catalog.outside import CatalogOutside
from metadata_assets.gate.catalog.reach import Bounds, Effect
from metadata_assets.gate.catalog.signoffs import current_signoffs
from metadata_assets.gate.catalog.survey import Seeds, Survey
from metadata_assets.gate.decision import Decision
from metadata_assets.gate.evidence import Breach, Evidence, Notice
from metadata_assets.gate.outside import ADDED, GONE, Outside
from metadata_assets.gate.signoffs import Approval, Waiver
from metadata_assets.store import ledger
from metadata_assets.store.contracts_schema import contracts as contracts_table
from metadata_assets.store.database import Store

if TYPE_CHECKING:
    from metadata_assets.contracts.model import Contract
    from metadata_assets.gate.catalog.ddl.scripts import Onlooker


class CatalogGate:
    """For one proposal. Gathering evidence writes to the store, so do not call it in a write transaction."""

    def __init__(
        self,
        store: Store | None,
        workspace: Workspace | None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._store, self._workspace, self._clock = store, workspace, clock
        self._head: Config | None = None
        self._proposed: Workspace | None = None

    def outside(self) -> Outside | None:
        if self._store:
            return CatalogOutside(self._survey)
        if not (contracts := self._contracts[0]):
            return None
        from metadata_assets.contracts.binding import bind
        from metadata_assets.gate.contracts import ContractsByName

        return ContractsByName(
            [each for contract in contracts for each in bind(None, contract, self._workspace)]
        )

    def contract_evidence(self, head: Path | None = None) -> Evidence:
        """Of the contract files that the settings name, or the proposed settings `head`. Call it first."""
        if head and head.is_file() and self._workspace:
            self._proposed = Workspace.load(head, self._workspace.home)
        return Evidence(breaches=tuple(self._contracts[1]))

    def ddl_evidence(
        self,
        files: Sequence[File],
        dialect: str | None = None,
        source: str | None = None,
        onlooker: "Onlooker | None" = None,
    ) -> Evidence:
        from metadata_assets.gate.catalog.ddl.judging import judge_migrations  # It loads SQLGlot.

        with self._survey() as survey:
            return judge_migrations(survey, files, dialect, source, onlooker)

    def definition_evidence(
        self, name: str, file: File, dialect: str | None = None, source: str | None = None
    ) -> Evidence:
        """`file` holds the new query of the view or model `name`."""
        from metadata_assets.gate.catalog.ddl.judging import judge_definition

        with self._survey() as survey:
            return judge_definition(survey, name, file, dialect, source)

    def rule_evidence(self, head: File, read: Read, base: File | None = None) -> Evidence:
        """Call it first: the other evidence then knows which mappings the head mends."""
        if not (workspace := self._workspace):
            raise InputError(f"{head.name}: no settings are in force to compare it with. Set ASSAY_CONFIG.")
        in_force = Settings(workspace.config, workspace.document, self.beside(workspace.document.path))
        proposed = parse_settings(head, read)
        self._head = proposed.config
        evidence = compare_settings(in_force, proposed, base and parse_settings(base, read))
        if not self._store:
            untold = (Notice(change.table, (change.id,)) for change in evidence.changes if change.can_break)
            return evidence.merged(Evidence(notices=tuple(untold)))
        with self._survey() as survey:
            graph = survey.graph
            edits = [(n, c) for c in evidence.changes for n in graph.tables() if graph.label(n) == c.table]
            seeds: Seeds = [
                (Effect(Spot(node, c.column), GONE if c.can_break else ADDED, c.new_name), [c.id])
                for node, c in edits
            ]
            if survey.contracts:
                evidence = evidence.merged(survey.contracts.of_changes(edits))
            return evidence.merged(survey.follow(seeds, Bounds()))

    @staticmethod
    def beside(settings: Path) -> Read:
        def read(name: str) -> bytes | None:
            try:
                return (settings.parent / name).read_bytes()
            except (OSError, ValueError):
                return None

        return read

    def signoffs(self, evidence: Evidence) -> tuple[list[Approval], list[Waiver]]:
        if not self._store:
            return [], []
        with self._store.read() as connection:
            return current_signoffs(connection, evidence, self._clock())

    def record(self, decision: Decision, proposal: str | None = None) -> int | None:
        """Stores the run, and announces a change that passed without a reason standing against it."""
        if not self._store:
            return None
        settings = self._workspace.config.gate if self._workspace else GateSettings()
        with self._store.write() as connection:
            return runs.record_run(connection, decision, proposal, settings.announcement_days)

    def withdraw(self, proposal: str, reason: str) -> None:
        if self._store:
            with self._store.write() as connection:
                runs.withdraw_proposal(connection, proposal, reason, ledger.POLICY, self._clock())

    @contextmanager
    def _survey(self) -> Iterator[Survey]:
        if not self._store:
            raise InputError(
                "Migrations are checked against the catalog, and there is none here. "
                "Fill it with `assay run` or `assay ingest`, or set ASSAY_HOME."
            )
        if self._workspace:
            declare_if_changed(self._store, self._workspace)
        contracts = self._contracts[0]
        with self._store.read() as connection:
            survey = Survey(self._store, Graph(connection), self._workspace, self._head, self._clock())
            if contracts:
                from metadata_assets.gate.catalog.contracts import CatalogContracts

                survey.contracts = CatalogContracts(survey.graph, contracts, self._workspace)
            yield survey

    @cached_property
    def _contracts(self) -> tuple[list["Contract"], list[Breach]]:
        """Files are laid over what the store has, and not imported: a proposal must not change it."""
        settings = [
            each for each in (self._workspace, self._proposed) if each and each.config.contracts.files
        ]
        with self._store.read() if self._store else nullcontext() as connection:
            if not (
                settings or (connection and connection.execute(contracts_table.select().limit(1)).first())
            ):
                return [], []
            # Only now, since loading the standard's model would slow every other run of the gate.
            from metadata_assets.contracts.files import listed_files
            from metadata_assets.contracts.registry import current_contracts
            from metadata_assets.gate.contracts import with_proposals

            stored = current_contracts(connection) if connection else []
        in_force, breaches = with_proposals(stored, listed_files(self._workspace))
        return (
            with_proposals(in_force, listed_files(self._proposed)) if self._proposed else (in_force, breaches)
        )
