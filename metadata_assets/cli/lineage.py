"""`assay lineage`: column lineage of SQL files and dbt projects, without a workspace."""

from __future__ import annotations

import codecs
import gc
import gzip
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from metadata_assets.cli.context import open_to_all
from metadata_assets.cli.output import Format, FormatOption, note, say
from metadata_assets.errors import InputError
from metadata_assets.unzipping import unzipped

if TYPE_CHECKING:
    from metadata_assets.lineage import Edge, Lineage, Schema
    from metadata_assets.lineage.dbt import DbtProject

app = typer.Typer(help="Trace where columns come from.", no_args_is_help=True)


@app.command()
@open_to_all
def sql(
    files: Annotated[list[Path], typer.Argument(help="SQL files, read in order as one script. - is stdin.")],
    dialect: Annotated[str | None, typer.Option(help="Any SQLGlot dialect. Default: generic SQL.")] = None,
    schema: Annotated[Path | None, typer.Option(help='JSON or YAML: {"db.s.t": {"id": "int"}}.')] = None,
    default_database: Annotated[str | None, typer.Option(help="For tables named without one.")] = None,
    default_schema: Annotated[str | None, typer.Option(help="For tables named without one.")] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Trace the statements, scripts and procedures in SQL files."""
    from metadata_assets.lineage.statements import trace_files

    lineage = trace_files(
        [(str(path), _read_text(path)) for path in files],
        dialect=dialect,
        schema=_read_schema(schema) if schema else None,
        default_database=default_database,
        default_schema=default_schema,
    )
    targets = list(dict.fromkeys([*lineage.tables, *(gap.table for gap in lineage.gaps)]))
    _print(lineage, targets, "tables", output)


@app.command()
@open_to_all
def dbt(
    directory: Annotated[Path, typer.Argument(help="A dbt project, or the folder with its manifest.json.")],
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Neither read nor write the cache.")] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the graph as one page that opens offline.")
    ] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Trace every model of a compiled dbt project."""
    from metadata_assets.harvest.dbt_artifacts import read_artifacts
    from metadata_assets.harvest.lineage_cache import LineageCache
    from metadata_assets.lineage.collector import paused_collector
    from metadata_assets.lineage.dbt import trace_project

    with paused_collector():
        project = read_artifacts(directory)
        try:
            lineage = trace_project(project, cache=None if no_cache else LineageCache())
        except InputError as error:
            raise InputError(f"{directory}: {error}") from error
        models = [unique_id for unique_id in lineage.tables if project.nodes[unique_id].is_built_from_code]
        if html:
            _write_page(html, project, lineage)
        if html and output is Format.TEXT:
            say("\n".join(_coverage_lines(lineage, models, "models")))
        else:
            _print(lineage, models, "models", output)
        # The process is about to end, and looking through all this for garbage would only delay that.
        gc.freeze()


def _write_page(path: Path, project: DbtProject, lineage: Lineage) -> None:
    from metadata_assets.web.console.offline import lineage_page

    page = lineage_page(project, lineage).encode(errors="replace")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(page)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}. Give --html another file.") from error
    note(f"Wrote {path}. Open it in a browser.")


def _read_text(path: Path) -> str:
    try:
        content = unzipped(sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes())
    except gzip.BadGzipFile as error:
        raise InputError(f"{path}: the gzip file is damaged or cut short. Compress it again.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Give the path of a file.") from error
    # SQL Server Management Studio saves UTF-16 or the Windows code page.
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if is_utf16 else ("utf-8-sig", "cp1252"):
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        if not text.strip():
            raise InputError(f"{path}: the file is empty. Export it again, or leave it out.")
        if "\0" not in text:
            if encoding == "cp1252":
                note(f"{path}: not UTF-8, so read as Windows-1252.")
            return text.replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"{path}: not text, or in an unknown encoding. Save it as UTF-8.")


def _read_schema(path: Path) -> Schema:
    from metadata_assets.lineage import Schema

    text = _read_text(path)
    try:
        is_yaml = {".yaml", ".yml"} & {suffix.lower() for suffix in path.suffixes}
        tables = _parse_yaml(text, path) if is_yaml else json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}:{error.lineno}:{error.colno}: not valid JSON: {error.msg}. "
            'A schema looks like {"shop.orders": {"id": "int"}}.'
        ) from error
    except (RecursionError, ValueError):
        raise InputError(f"{path}: nested too deeply, or a number is too long.") from None
    try:
        return Schema(tables)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _parse_yaml(text: str, path: Path) -> Any:
    import yaml

    from metadata_assets.config.document import require_modest_anchors

    try:
        require_modest_anchors(yaml.compose(text, yaml.BaseLoader), path)
        # Every scalar stays text, so a column called `on` or `no` is not read as a boolean.
        return yaml.load(text, Loader=yaml.BaseLoader)
    except RecursionError:
        raise InputError(f"{path}: nested too deeply, or an anchor contains itself.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}:{mark.line + 1}:{mark.column + 1}" if mark else path
        raise InputError(
            f"{place}: not valid YAML: {getattr(error, 'problem', error)}. Indent with plain spaces."
        ) from error


def _print(lineage: Lineage, targets: Sequence[str], noun: str, output: Format) -> None:
    if output is Format.JSON:
        # Not `print_json`: indenting the edges of a large project takes as long as tracing them.
        print(lineage.to_json_text())
    else:
        say("\n".join(_text_lines(lineage, targets, noun)))


def _text_lines(lineage: Lineage, targets: Sequence[str], noun: str) -> Iterator[str]:
    incoming: dict[tuple[str, str | None], list[Edge]] = {}
    for edge in lineage.edges:
        incoming.setdefault((edge.target_table, edge.target_column), []).append(edge)
    written: dict[str, dict[str, None]] = {
        table: dict.fromkeys(names) for table, names in lineage.tables.items()
    }
    for column in lineage.columns:
        written[column.table][column.name] = None
    for table, columns in ((table, written[table]) for table in targets if written.get(table) is not None):
        yield table
        width = max(map(len, [*columns, "(rows)"]))
        for name in [*columns, None]:
            sources = [
                f"<- {edge.source_table}.{edge.source_column} ({edge.subtype.lower().replace('_', ' ')})"
                for edge in incoming.get((table, name), ())
            ]
            for position, source in enumerate(sources or ([""] if name else [])):
                yield f"  {'' if position else name or '(rows)':{width}} {source}".rstrip()
        yield ""
    yield from _coverage_lines(lineage, targets, noun)


def _coverage_lines(lineage: Lineage, targets: Sequence[str], noun: str) -> Iterator[str]:
    with_gaps = {gap.table for gap in lineage.gaps}
    complete = sum(table not in with_gaps for table in targets)
    yield f"Coverage: {complete} of {len(targets)} {noun} without a gap. Edges: {len(lineage.edges):,}."
    for gap in lineage.gaps:
        yield f"Gap in {gap.table}: {gap.reason}"
