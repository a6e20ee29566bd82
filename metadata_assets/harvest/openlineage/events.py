"""Understands one event. Real producers break the schema in small ways, so little is required."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from weakref import WeakValueDictionary

from metadata_assets.catalog.facts import Node
from metadata_assets.catalog.runs import STATES
from metadata_assets.errors import InputError
from metadata_assets.harvest.openlineage.loose import (
    LONGEST_NAME_BYTES,
    Json,
    datasets_in,
    mapping,
    node_in,
    text,
)
from metadata_assets.harvest.openlineage.measurements import Measurement, measurements
from metadata_assets.store.hashing import canonical_document, hash_text

# Our own facet, for what the standard ones cannot say: a label, columns merely referred to, and gaps.
ASSAY_FACET = "assay_dataset"
ENVIRONMENT_FACETS = ("environmentVariables", "environment-properties")

_SYNONYMS = {"STARTED": "START", "COMPLETED": "COMPLETE", "FAILED": "FAIL", "ABORTED": "ABORT"}
# Each with the keys of which one must hold something: Spark sends empty facets when it knows nothing.
_DATASET_FACETS = {
    "schema": ("fields",),
    "columnLineage": ("fields", "dataset"),
    "symlinks": ("identifiers",),
    "documentation": ("description",),
    "ownership": ("owners",),
    **dict.fromkeys(("lineage", "lifecycleStateChange", "tags", "datasetType", "dbt_model", ASSAY_FACET), ()),
}
_JOB_FACETS = {"sql": ("query",), **dict.fromkeys(("jobType", "ownership", "tags", "lineage"), ())}
_LONGEST_RUN_ID = 200
_URL_PASSWORD = re.compile(r"://[^\s/\\\"'@:]*:[^\s/\\\"']*@")
_URL_PARAMETER = re.compile(r"(?i)([?&;](?:password|pwd|token|secret|sig)=)[^\s&;\\\"']+")
_SECRET_KEY = re.compile(
    r'(?i)("[\w.-]*(?:password|secret|secret[._]?(?:access[._]?)?key|token)"\s*:\s*)"(?:[^"\\]|\\.)*"'
)

_SECRET_WORDS = ("password", "secret", "token")
_VERSION = re.compile(r"/(tree|blob)/[^/]+|[/:@-]?v?\d+(\.\d+)+[\w.+-]*")

Facets = dict[str, Json]


class UnreadableEventError(InputError):
    """The message says why."""


@dataclass
class Report:
    """What an event says that bears on the graph, or what the events of one run say together."""

    producer: str
    job: Node | None = None
    parents: tuple[Node, ...] = ()
    job_facets: Facets = field(default_factory=dict)
    inputs: dict[Node, Facets] = field(default_factory=dict)
    outputs: dict[Node, Facets] = field(default_factory=dict)
    has_unnamed_input: bool = False
    is_test: bool = False

    @cached_property
    def digest(self) -> str:
        plain = {
            "job": self.job and list(self.job),
            "parents": list(map(list, self.parents)),
            "inputs": [[list(node), said] for node, said in self.inputs.items()],
            "outputs": [[list(node), said] for node, said in self.outputs.items()],
        }
        return hash_text(canonical_document(vars(self) | plain))

    def then(self, later: "Report") -> "Report":
        """Inputs and outputs accumulate over a run, and a facet replaces its namesake."""

        def merged(old: dict[Node, Facets], new: dict[Node, Facets]) -> dict[Node, Facets]:
            return {node: _updated(old.get(node, {}), new.get(node, {})) for node in old | new}

        return Report(
            later.producer,
            later.job,
            later.parents or self.parents,
            self.job_facets | later.job_facets,
            merged(self.inputs, later.inputs),
            merged(self.outputs, later.outputs),
            self.has_unnamed_input or later.has_unnamed_input,
            self.is_test or later.is_test,
        )


# A file's events wait by the thousand, and most repeat the report of another.
_HELD_REPORTS: WeakValueDictionary[str, Report] = WeakValueDictionary()


def _updated(old: Facets, new: Facets) -> Facets:
    """A run may drop a table and then write it again."""
    is_back = "schema" in new and old.get("lifecycleStateChange", {}).get("lifecycleStateChange") == "DROP"
    return old | ({"lifecycleStateChange": {"lifecycleStateChange": "CREATE"}} if is_back else {}) | new


@dataclass(frozen=True)
class Event:
    """A run event, a job event (no `run_id`), or a dataset event (no job, and its dataset as the output)."""

    body: str
    at: datetime
    state: str
    run_id: str | None
    parent_run_id: str | None
    report: Report
    measurements: tuple[tuple[Node, Measurement], ...]


def without_secrets(body: str) -> str:
    """Producers put JDBC URLs and Spark's settings in their facets. JSON stays JSON."""
    body = _URL_PASSWORD.sub("://", body) if "@" in body else body
    body = _URL_PARAMETER.sub(r"\1***", body) if "=" in body else body
    has_secret = any(map(body.casefold().__contains__, _SECRET_WORDS))
    return _SECRET_KEY.sub(r'\1"***"', body) if has_secret else body


def without_environment(document: Json) -> Json:
    facets = mapping(document, "run", "facets")
    if facets.keys().isdisjoint(ENVIRONMENT_FACETS):
        return document
    kept = {name: facet for name, facet in facets.items() if name not in ENVIRONMENT_FACETS}
    return document | {"run": document["run"] | {"facets": kept}}


def stored_report(body: str) -> Report:
    return _report(json.loads(body))


def parse_event(message: object) -> Event:
    if not isinstance(message, dict):
        raise UnreadableEventError("An event is a JSON object, and this is not.")
    try:
        document = without_environment(message)
        sent = canonical_document(document)
        if (body := without_secrets(sent)) != sent:
            document = json.loads(body)
            body = canonical_document(document)
    except RecursionError:
        raise UnreadableEventError("It is nested too deeply.") from None
    report, run_id = _report(document), _run_id(mapping(document, "run"))
    if document.get("run") and not run_id and report.job:
        raise UnreadableEventError(f"run.runId is missing, or longer than {_LONGEST_RUN_ID} characters.")
    state = str(document.get("eventType")).strip().upper()
    state = _SYNONYMS.get(state, state)
    return Event(
        body,
        _time(document.get("eventTime")),
        state if state in STATES else "OTHER",
        run_id if report.job else None,
        _run_id(mapping(_parent(document), "run")),
        _HELD_REPORTS.setdefault(report.digest, report),
        tuple(measurements(document)),
    )


def _report(document: Json) -> Report:
    # Without its version, so that an upgrade is the same witness.
    producer = _VERSION.sub("", text(document.get("producer")) or "")
    report = Report(producer[:500], job=node_in(document.get("job")))
    if not report.job:
        if not (node := node_in(document.get("dataset"))):
            part = "dataset" if "dataset" in document and "job" not in document else "job"
            raise UnreadableEventError(
                f"{part}.name is missing, or longer than {LONGEST_NAME_BYTES} bytes. "
                "An event needs a job or a dataset, with a namespace and a name."
            )
        report.outputs[node] = _facets(document["dataset"], _DATASET_FACETS)
        return report
    parent = _parent(document)
    report.parents = tuple(
        filter(None, (node_in(parent.get("job")), node_in(mapping(parent, "root", "job"))))
    )
    report.job_facets = _facets(document["job"], _JOB_FACETS)
    report.is_test = str(mapping(report.job_facets, "jobType").get("jobType")).upper() == "TEST" or any(
        mapping(dataset, part, "dataQualityAssertions")
        for dataset in datasets_in(document, "inputs")
        for part in ("facets", "inputFacets")
    )
    for side, found in (("inputs", report.inputs), ("outputs", report.outputs)):
        for dataset in datasets_in(document, side):
            if node := node_in(dataset):
                found[node] = found.get(node, {}) | _facets(dataset, _DATASET_FACETS)
            elif side == "inputs":
                report.has_unnamed_input = True
    return report


def _facets(holder: Json, wanted: dict[str, tuple[str, ...]]) -> Facets:
    given = mapping(holder, "inputFacets") | mapping(holder, "outputFacets") | mapping(holder, "facets")
    if not given:
        return {}
    return {
        name: {key: value for key, value in facet.items() if key not in ("_producer", "_schemaURL")}
        for name, needed in wanted.items()
        if name in given
        and (facet := mapping(given, name))
        and (facet.get("_deleted") is True or not needed or any(map(facet.get, needed)))
    }


def _parent(document: Json) -> Json:
    return mapping(document, "run", "facets", "parent") or mapping(document, "run", "facets", "parentRun")


def _run_id(run: Json) -> str | None:
    run_id = text(run.get("runId"))
    if not run_id or len(run_id) > _LONGEST_RUN_ID:
        return None
    return run_id.lower() if re.fullmatch(r"[\dA-Fa-f-]{36}", run_id) else run_id


def _time(value: object) -> datetime:
    try:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
        # Java may add the zone's name, as in +01:00[Europe/Paris].
        moment = datetime.fromisoformat(re.sub(r"\[.*\]$| UTC$", "", str(value).strip()).upper())
        if 1900 < moment.year < 9999:
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        pass
    problem = "is missing" if value is None else f"{json.dumps(value)[:60]} is not a time"
    raise UnreadableEventError(f'eventTime {problem}. Write it as "2026-03-01T09:30:00Z".')
