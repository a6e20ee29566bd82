"""Query logs: reading them, and what they tell."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import may, needs, open_catalog, open_store
from metadata_assets.cli.output import Format, FormatOption, note, print_json, print_table, say
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.plurals import counted

if TYPE_CHECKING:
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.catalog.usage import Reading
    from metadata_assets.config.model import Config
    from metadata_assets.config.usage import LogSettings
    from metadata_assets.usage.reading import Report

_NOT_MEASURED = "No query log has been read. Run `assay queries read FILE`, or give a source `usage`."
_NAMED_USERS = 3

queries = typer.Typer(help="Read query logs, for usage and for lineage outside dbt.", no_args_is_help=True)


def register(app: typer.Typer) -> None:
    app.command()(usage)
    app.add_typer(queries, name="queries")


def may_see_users() -> bool:
    """Who read what is a record of people's work, like the access log."""
    return may(Permission.AUDIT)


def describe(reading: "Reading", *, with_users: bool) -> str:
    users = _users(reading, with_users=with_users)
    certain = f"{_queries(reading.queries)}{f' by {users}' if users else ''}"
    last = f", last on {reading.last_at:%Y-%m-%d}" if reading.last_at else ""
    maybe = f"; {reading.uncertain:,} more may read it" if reading.uncertain else ""
    return f"{reading.title} is read by {certain}{last}{maybe}."


@needs(Permission.READ)
def usage(
    name: Annotated[str | None, typer.Argument(help="TABLE or TABLE.COLUMN. Default: every table.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most tables to show as text.")] = 20,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show which tables and columns are queried, by whom, and how often golden tables are used."""
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.config.model import Config

    with_users = may_see_users()
    store, workspace = open_catalog()
    with store.read() as connection:
        if name:
            _show_one(Graph(connection), name, output, with_users=with_users)
        else:
            config = workspace.config if workspace else Config()
            _show_all(Graph(connection), config, limit, output, with_users=with_users)


@queries.command()
@needs(Permission.OPERATE)
def read(
    files: Annotated[
        list[Path], typer.Argument(help="CSV, JSON, JSON Lines or Parquet, or folders of them.")
    ],
    source: Annotated[str | None, typer.Option(help="The source of assay.yaml that ran them.")] = None,
    namespace: Annotated[str | None, typer.Option(help="Or its OpenLineage namespace.")] = None,
    dialect: Annotated[str | None, typer.Option(help="Default: what the log's columns tell.")] = None,
    column: Annotated[list[str] | None, typer.Option(help="MEANING=NAME, as in sql=statement.")] = None,
    default_database: Annotated[str | None, typer.Option(help="Where the log gives none.")] = None,
    default_schema: Annotated[str | None, typer.Option(help="Where the log gives none.")] = None,
    ignore_user: Annotated[list[str] | None, typer.Option(help="A name, or a pattern with *.")] = None,
    keep_days: Annotated[int | None, typer.Option(min=1, max=100_000, help="Default: 100.")] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Read exported query logs. A query that was read before is not counted again."""
    from metadata_assets.harvest.reader import Naming
    from metadata_assets.usage.files import log_files
    from metadata_assets.usage.reading import read_logs
    from metadata_assets.usage.sources import read_files_of

    if source and namespace:
        raise InputError("--source and --namespace both say where the queries ran. Give one.")
    defaults = {"default_database": default_database, "default_schema": default_schema}
    settings = _settings(
        column or [], dialect=dialect, ignore_users=ignore_user, keep_days=keep_days, **defaults
    )
    if not (paths := [path for file in files for path in log_files(file)]):
        raise InputError(f"{files[0]} holds no CSV, JSON, JSON Lines or Parquet. Name the log itself.")
    store, workspace = open_catalog()
    if source:
        known = workspace.config.sources if workspace else {}
        if not workspace or source not in known:
            raise InputError(f'--source: assay.yaml has no source "{source}". {did_you_mean(source, known)}')
        report = read_files_of(workspace, store, source, paths, settings, datetime.now(UTC))
    else:
        naming = Naming(namespace, None, None, None) if namespace else None
        report = read_logs(store, paths, settings, datetime.now(UTC), naming=naming)
    _show_report(report, output)
    if report.problems:
        raise InputError("\n".join(report.problems))


@queries.command()
@needs(Permission.OPERATE)
def forget(namespace: Annotated[str, typer.Argument(help="As `assay usage` lists it.")]) -> None:
    """Remove a warehouse's counts and users, and close the lineage that came from its queries."""
    from metadata_assets.usage.reading import forget_log

    forget_log(open_store(), namespace)
    say(f"The queries of {namespace} are forgotten.")


def _settings(columns: list[str], **given: Any) -> "LogSettings":
    from metadata_assets.config.usage import LogColumns, LogSettings

    mapping = {}
    for pair in columns:
        meaning, _, name = pair.partition("=")
        if meaning not in LogColumns.model_fields or not name:
            hint = did_you_mean(meaning, LogColumns.model_fields) if name else "Write MEANING=NAME."
            raise InputError(f'--column "{pair}" is not known. {hint}')
        mapping[meaning] = name
    return LogSettings(**{key: value for key, value in (given | {"columns": mapping}).items() if value})


def _show_report(report: "Report", output: Format) -> None:
    from metadata_assets.usage import gaps

    if output is Format.JSON:
        print_json(
            vars(report) | {"gaps": [{"reason": r, "queries": n} for r, n in sorted(report.gaps.items())]}
        )
        return
    if not report.namespace:
        if not report.problems:
            say("The log has no rows.")
        return
    say(
        f"Counted {_queries(report.new)} in {report.namespace}. "
        f"Tables with lineage: {report.tables_with_lineage:,}."
    )
    left_out = {
        "counted before": report.already_counted,
        "failed or unfinished": report.failed,
        "without a table": report.without_tables,
        "by Assay or an ignored user": report.ignored,
        "too old": report.too_old,
    }
    if parts := [f"{number:,} {why}" for why, number in left_out.items() if number]:
        say(f"Left out: {', '.join(parts)}.")
    for reason, number in sorted(report.gaps.items()):
        say(f"Gap in {_queries(number)}: {reason}")
    if report.namespace.endswith("://default") or report.gaps.keys() & {gaps.UNTRACED, gaps.UNKNOWN_COLUMN}:
        note(
            "A query is traced once. To trace these against a later harvest, run "
            f"`assay queries forget {report.namespace}` and read the logs again."
        )


def _show_all(graph: "Graph", config: "Config", limit: int, output: Format, *, with_users: bool) -> None:
    from metadata_assets.usage.golden import golden_share
    from metadata_assets.usage.overview import logs_json, tables_read

    logs, tables, golden = (
        logs_json(graph.history.connection),
        tables_read(graph),
        golden_share(graph, config),
    )
    if output is Format.JSON:
        listed = [table.to_json(with_users=with_users) for table in tables]
        print_json(
            {"logs": logs, "tables": listed, "golden_share": golden._asdict() | {"share": golden.share}}
        )
        return
    if not logs:
        say(_NOT_MEASURED)
        return
    for log in logs:
        say(f"{log['namespace']}: {_queries(log['queries'])} from {log['from'] or log['to']} to {log['to']}.")
        for gap in log["gaps"]:
            say(f"  Gap in {_queries(gap['queries'])}: {gap['reason']}")
    _print_readings("table", [(table.label, table) for table in tables[:limit]], with_users=with_users)
    if len(tables) > limit:
        say(f"And {len(tables) - limit:,} more; raise --limit to see them.")
    share = (
        "not measured, since no query is known to cross domains. `access.domains` names them"
        if golden.share is None
        else f"{golden.golden:,} of {golden.cross_domain:,} ({golden.share:.0%})"
    )
    say(f"Cross-domain queries that use a golden table: {share}.")


def _show_one(graph: "Graph", name: str, output: Format, *, with_users: bool) -> None:
    from metadata_assets.catalog.lookup import Lookup
    from metadata_assets.catalog.usage import Usage
    from metadata_assets.usage.overview import columns_read

    spot, measured = Lookup(graph).spot(name), Usage(graph)
    reading, columns = measured.of(spot), [] if spot.column else columns_read(graph, spot)
    is_measured = measured.covers(spot.node)
    if output is Format.JSON:
        listed = {} if spot.column else {"columns": [c.to_json(with_users=with_users) for c in columns]}
        print_json(reading.to_json(with_users=with_users) | {"is_measured": is_measured} | listed)
    elif not is_measured:
        say(f"{reading.title} is not measured: no query log of {spot.node.namespace} has been read.")
    else:
        say(describe(reading, with_users=with_users))
        _print_readings("column", [(str(c.spot.column), c) for c in columns], with_users=with_users)
        if with_users and reading.users:
            print_table(("user", "queries"), [(user, f"{number:,}") for user, number in reading.users])
        elif reading.users:
            note("Their names take the permission audit.")


def _print_readings(kind: str, readings: list[tuple[str, "Reading"]], *, with_users: bool) -> None:
    rows = [
        (
            name,
            _users(r, with_users=with_users),
            f"{r.last_at:%Y-%m-%d}" if r.last_at else "",
            f"{r.queries:,}",
        )
        + ((f"{r.by_star:,}", f"{r.uncertain:,}") if kind == "column" else ())
        for name, r in readings
    ]
    if rows:
        print_table((kind, "users", "last read", "queries", "by *", "uncertain")[: len(rows[0])], rows, 3)


def _users(reading: "Reading", *, with_users: bool) -> str:
    names = [name for name, _ in reading.users]
    if names and not with_users:
        return counted(len(names), "user")
    more = len(names) - _NAMED_USERS
    return ", ".join(names[:_NAMED_USERS]) + (f" and {more:,} more" if more > 0 else "")


def _queries(number: int) -> str:
    return counted(number, "query", "queries")
