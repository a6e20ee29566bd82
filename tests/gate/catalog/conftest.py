import shutil
from datetime import UTC, datetime

import pytest

from metadata_assets.drift.findings import open_drift
from metadata_assets.gate.catalog.files import File
from metadata_assets.gate.catalog.session import CatalogGate
from metadata_assets.gate.decision import Decision
from metadata_assets.gate.evidence import Evidence
from metadata_assets.gate.gather import gather
from metadata_assets.gate.reports import as_json
from metadata_assets.gate.settings import policy_of
from metadata_assets.store.database import Store


class Gate:
    """Does in process what `assay gate` does. The result has the report's lists as sets."""

    def __init__(self, store, workspace=None, now=None):
        self.store, self.workspace, self.now = store, workspace, now

    def run(self, *ddl, dbt=None, config=None, files=None, approvals=(), proposal=None, **options):
        gate = CatalogGate(self.store, self.workspace, self._clock)
        parts = [gate.rule_evidence(File("assay.yaml", config.encode()), (files or {}).get)] if config else []
        if ddl:
            scripts = [
                f if isinstance(f, File) else File(f"{n}.sql", f.encode()) for n, f in enumerate(ddl, 1)
            ]
            parts.append(gate.ddl_evidence(scripts, **options))
        if dbt:
            parts.append(gather(*(project.parsed() for project in dbt), outside=[gate.outside()]))
        evidence = Evidence().merged(*parts)
        stored, waivers = gate.signoffs(evidence)
        policy = policy_of(self.workspace and self.workspace.config.gate)
        decision = Decision.make(evidence, [*stored, *approvals], waivers, policy, self._clock())
        return Result(decision, gate.record(decision, proposal))

    def drift(self):
        """Each open change, with its severity."""
        with self.store.read() as connection:
            return {drift.change.describe(): drift.finding.severity for drift in open_drift(connection)}

    def _clock(self):
        return self.now or datetime.now(UTC)


class Result:
    def __init__(self, decision, run):
        self.decision, self.evidence, self.run, report = decision, decision.evidence, run, as_json(decision)
        self.codes = {reason["code"] for reason in report["reasons"]}
        self.changes = {
            " ".join(filter(None, (c.kind, c.table, c.column, c.new_name))) for c in self.evidence.changes
        }
        self.breaks, self.changed = (
            {each["table"] for each in report["impacted"] if each["effect"] == effect}
            for effect in ("breaks", "changes")
        )


@pytest.fixture(scope="session")
def _empty_store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("empty").resolve()).home


@pytest.fixture
def folder(folder, _empty_store):
    """With a store that is migrated already, which is most of a short test's time."""
    shutil.copytree(_empty_store, folder.path / ".assay")
    return folder


@pytest.fixture
def gate_of():
    """For a workspace folder, or for a store alone."""
    return lambda place, **options: (
        Gate(place.store, place.workspace, **options)
        if hasattr(place, "workspace")
        else Gate(place, **options)
    )
