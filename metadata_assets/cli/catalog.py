"""Questions to the catalog."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import needs, open_catalog
from metadata_assets.cli.output import Format, FormatOption, one_line, print_json, say
from metadata_assets.cli.usage import describe, may_see_users
from metadata_assets.plurals import counted

if TYPE_CHECKING:
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.config.workspace import Workspace

NameArgument = Annotated[str, typer.Argument(help="TABLE or TABLE.COLUMN. A unique ending is enough.")]
AsOfOption = Annotated[str | None, typer.Option(help="An ISO time, or a date for the end of that day (UTC).")]


def register(app: typer.Typer) -> None:
    for command in (impact, trace, search, history, unused, export):
        app.command()(command)


@needs(Permission.READ)
def impact(name: NameArgument, as_of: AsOfOption = None, output: FormatOption = Format.TEXT) -> None:
    """Show what a table or column feeds."""
    _ask(name, as_of, output, is_downstream=True)


@needs(Permission.READ)
def trace(name: NameArgument, as_of: AsOfOption = None, output: FormatOption = Format.TEXT) -> None:
    """Show where a table or column comes from, and what changed, failed or went stale there."""
    _ask(name, as_of, output, is_downstream=False)


@needs(Permission.READ)
def search(
    words: Annotated[list[str], typer.Argument(help="Words of a name, description, tag or term.")],
    limit: Annotated[int, typer.Option(min=1, help="The most results to show.")] = 20,
    output: FormatOption = Format.TEXT,
) -> None:
    """Find tables, columns and consumers, the best match first."""
    from metadata_assets.catalog import search as searching
    from metadata_assets.governance.overview import search_notes

    with _graph() as (graph, workspace):
        hits = searching.search(graph, " ".join(words), search_notes(graph, workspace))
    if output is Format.JSON:
        print_json(searching.results_json(hits, limit))
        return
    for hit in hits[:limit]:
        description = one_line(hit.description or "")
        say(f"{hit.kind:<8}  {hit.name}  [{', '.join(hit.matched)}]  {description[:80]}".rstrip())
    if not hits or len(hits) > limit:
        say(f"And {len(hits) - limit:,} more; raise --limit to see them." if hits else "Nothing matches.")


@needs(Permission.READ)
def history(name: NameArgument, as_of: AsOfOption = None, output: FormatOption = Format.TEXT) -> None:
    """Show what has happened to a table or column, oldest first."""
    from metadata_assets.catalog.journal import history_json, journal
    from metadata_assets.catalog.lookup import Lookup

    with _graph(as_of) as (graph, _):
        spot = Lookup(graph).spot(name)
        entries = journal(graph, spot)
    if output is Format.JSON:
        print_json(history_json(spot.node, entries))
        return
    for entry in entries:
        say(f"{entry.at:%Y-%m-%d %H:%M}  {entry.summary}  [{entry.witness.rstrip(':')}]")


@needs(Permission.READ)
def unused(
    table: Annotated[str | None, typer.Argument(help="Default: every table.")] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """List the columns that nothing is known to use."""
    from metadata_assets.catalog.lookup import Lookup
    from metadata_assets.catalog.unused import unused_columns

    with _graph() as (graph, _):
        found = list(unused_columns(graph, [Lookup(graph).table(table)] if table else graph.tables()))
    if output is Format.JSON:
        print_json({"columns": [column._asdict() for column in found]})
        return
    ordered = sorted(found, key=lambda column: (not column.is_table_read, column.label))
    for (label, is_read), columns in groupby(ordered, lambda column: (column.label, column.is_table_read)):
        names = [column.column for column in columns]
        say(
            f"{label}: "
            + (", ".join(names) if is_read else f"nothing reads the table ({counted(len(names), 'column')})")
        )
    if not found:
        say("No column is known to be unused.")


@needs(Permission.READ)
def export(as_of: AsOfOption = None, _: FormatOption = Format.JSON) -> None:
    """Print the whole catalog as JSON. Equal knowledge prints equal bytes."""
    from metadata_assets.catalog import export as exporting
    from metadata_assets.governance.overview import tag_keys

    with _graph(as_of) as (graph, workspace):
        print_json(exporting.export(graph, tag_keys(graph, workspace)))


@contextmanager
def _graph(as_of: str | None = None) -> Iterator[tuple["Graph", "Workspace | None"]]:
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.catalog.moments import parse_moment
    from metadata_assets.lineage.collector import paused_collector

    moment = parse_moment(as_of, "--as-of")
    store, workspace = open_catalog()
    with paused_collector(), store.read() as connection:
        yield Graph(connection, moment), workspace


def _ask(name: str, as_of: str | None, output: Format, *, is_downstream: bool) -> None:
    from metadata_assets.catalog.questions import ask

    with _graph(as_of) as (graph, workspace):
        answer = ask(graph, name, is_downstream=is_downstream, workspace=workspace)
    with_users = bool(answer.usage) and may_see_users()
    if output is Format.JSON:
        print_json(answer.to_json(with_users=with_users))
        return
    for line in answer.tree():
        say(line)
    for reading in answer.usage:
        say(describe(reading, with_users=with_users))
    if not answer.reached and not answer.usage:
        say(f"Nothing is known to {'read' if is_downstream else 'feed'} it.")
    for table, reason in answer.gaps:
        say(f"Gap in {table}: {reason}")
