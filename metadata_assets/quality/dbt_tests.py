"""Puts the results of dbt's data tests into the history."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from metadata_assets.catalog.facts import Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.errors import InputError
from metadata_assets.harvest.dbt_artifacts import read_artifact
from metadata_assets.quality import history
from metadata_assets.quality.results import Outcome, Result
from metadata_assets.store.database import Store
from metadata_assets.store.quality_schema import results

_COMMANDS_THAT_TEST = (None, "build", "test", "retry")


class _Metadata(BaseModel):
    invocation_id: str
    generated_at: AwareDatetime


class _Ran(BaseModel):
    unique_id: str
    status: str
    failures: int | None = Field(None, ge=-(2**63), lt=2**63)


class _RunResults(BaseModel):
    metadata: _Metadata
    results: list[_Ran]
    args: dict[str, object] = {}


class _Generic(BaseModel):
    name: str
    kwargs: dict[str, object] = {}


class _Test(BaseModel):
    name: str
    column_name: str | None = None
    attached_node: str | None = None
    test_metadata: _Generic | None = None
    depends_on: dict[str, list[str]] = {}
    config: dict[str, object] = {}

    @property
    def subjects(self) -> list[str]:
        """A singular test is about all that it reads. dbt attaches no test to a source, but names it."""
        if self.attached_node:
            return [self.attached_node]
        read = self.depends_on.get("nodes", [])
        model = self.test_metadata and self.test_metadata.kwargs.get("model")
        names = ".".join(re.findall(r"""['"]([^'"]+)['"]""", str(model)))
        return [name for name in read if name.endswith(f".{names}")] or read


def record_dbt_tests(store: Store, target: Path, node_of: Callable[[str], Node | None]) -> None:
    """Reads run_results.json, if it is there and new. `node_of` takes a unique id."""
    if (document := read_artifact(target, "run_results.json")) is None:
        return
    try:
        run = _RunResults.model_validate(document)
        ran = [result for result in run.results if result.unique_id.startswith("test.")]
        if not ran or run.args.get("which") not in _COMMANDS_THAT_TEST or _is_recorded(store, run):
            return
        nodes = read_artifact(target, "manifest.json")["nodes"]
        tests = [(_Test.model_validate(nodes[r.unique_id]), r) for r in ran if r.unique_id in nodes]
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "top level"
        raise InputError(
            f"{target}: run_results.json or its manifest: {place}: {problem['msg']}. Run `dbt test` again."
        ) from None
    subjects = {name: node_of(name) for test, _ in tests for name in test.subjects}
    run_id, at = run.metadata.invocation_id, run.metadata.generated_at
    with store.lock("dbt-results"):
        if not _is_recorded(store, run):
            with store.write() as connection:
                graph = Graph(connection)
                found = [
                    r for test, result in tests for r in _results(graph, test, result, subjects, run_id, at)
                ]
                history.record(connection, found)


def _is_recorded(store: Store, run: _RunResults) -> bool:
    query = sa.select(results.c.id).filter_by(origin=history.DBT, run_id=run.metadata.invocation_id).limit(1)
    with store.read() as connection:
        return connection.scalar(query) is not None


def _results(
    graph: Graph, test: _Test, ran: _Ran, nodes: dict[str, Node | None], run_id: str, at: datetime
) -> Iterator[Result]:
    for subject in test.subjects or [""]:
        node = nodes.get(subject)
        yield Result(
            **vars(_outcome(ran)),
            origin=history.DBT,
            run_id=run_id,
            measured_at=at,
            table=graph.label(node) if node else subject,
            node=node and graph.identity.canonical(node),
            rule=test.name,
            kind=test.test_metadata.name if test.test_metadata else "sql",
            column=test.column_name,
            severity="warn"
            if str(test.config.get("severity")).lower() == "warn" or ran.status == "warn"
            else "block",
        )


def _outcome(ran: _Ran) -> Outcome:
    """dbt's own message is left out, since it may quote a row. dbt does not count the rows that it read."""
    if ran.status in ("pass", "warn", "fail"):
        summary = "dbt ran it." if ran.failures is None else f"dbt counted {ran.failures:,} failures."
        return Outcome("passed" if ran.status == "pass" else "failed", summary, ran.failures)
    if ran.status == "error":
        return Outcome("error", "dbt could not run it. See dbt's log.")
    return Outcome("not_measured", "dbt skipped it.")
