"""`assay quarantine`: the rows that failed a rule, and letting one out."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import guard, needs, open_catalog
from metadata_assets.cli.output import Format, FormatOption, print_json, print_table, say
from metadata_assets.errors import InputError
from metadata_assets.plurals import counted

if TYPE_CHECKING:
    import polars as pl

app = typer.Typer(no_args_is_help=True, help="Rows that failed a quality rule.")

IdsArgument = Annotated[list[str] | None, typer.Argument(help="Rows, by the beginning of their ids.")]
TableOption = Annotated[str | None, typer.Option(help="Only rows of this table.")]
RuleOption = Annotated[str | None, typer.Option(help="Only as far as they fail this rule.")]
ReasonOption = Annotated[str, typer.Option(help="Why. It is kept as evidence.")]


@app.command("list")
@needs(Permission.RECORDS)
def list_rows(
    ids: IdsArgument = None,
    table: TableOption = None,
    rule: RuleOption = None,
    released: Annotated[bool, typer.Option("--released", help="List the releases that stand.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="The most rows to show.")] = 50,
    output: FormatOption = Format.TEXT,
) -> None:
    """List the rows in quarantine, with their values and the rules that they fail."""
    from metadata_assets.quality import releases
    from metadata_assets.quality.overview import shown_rows

    store, _ = open_catalog()
    find = releases.released_entries if released else releases.held_entries
    entries = find(store, ids or (), table=table, rule=rule)
    if released:
        _print_releases(entries, limit, output)
        return
    rows, total = list(shown_rows(guard(), entries, limit)), releases.count_rows(entries)
    if output is Format.JSON:
        print_json({"quarantined": total, "rows": rows})
        return
    for row in rows:
        copies = f" ({row['copies']:,} equal rows)" if row["copies"] > 1 else ""
        fails = ", ".join(dict.fromkeys(entry["rule"] for entry in row["fails"]))
        values = (f"{name}={value!r}" for name, value in (row["values"] or {}).items() if value is not None)
        say(f"{row['id']}  {row['table']}{copies} fails {fails}")
        say(f"    {', '.join(values) if row['values'] else 'Its values were erased.'}")
    if rows:
        say(f"\n{sum(row['copies'] for row in rows):,} of {counted(total, 'row')} in quarantine.")
        say('Mend a row in its source, or run: assay quarantine release ID --reason "…"')
    else:
        say("No row is in quarantine, as of the last run of the rules.")


@app.command()
@needs(Permission.DECIDE)
def release(
    reason: ReasonOption,
    ids: IdsArgument = None,
    table: TableOption = None,
    rule: RuleOption = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Let rows out although they fail, for as long as their values stay the same."""
    _decide(ids or [], table, rule, reason, output, is_release=True)


@app.command()
@needs(Permission.DECIDE)
def recall(
    reason: ReasonOption,
    ids: IdsArgument = None,
    table: TableOption = None,
    rule: RuleOption = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Take back the release of rows."""
    _decide(ids or [], table, rule, reason, output, is_release=False)


def _decide(
    ids: list[str], table: str | None, rule: str | None, reason: str, output: Format, *, is_release: bool
) -> None:
    from metadata_assets.quality import releases
    from metadata_assets.quality.deciding import decide_on_rows

    if not (ids or table or rule):
        raise InputError("Name the rows by their ids, or all those of a --table or a --rule.")
    open_catalog()
    entries = decide_on_rows(
        guard(), ids, table=table, rule=rule, reason=reason, is_release=is_release, at=datetime.now(UTC)
    )
    count, done = releases.count_rows(entries), "released" if is_release else "recalled"
    if output is Format.JSON:
        print_json({done: count, "ids": sorted(entries["row_id"].unique())})
    else:
        say(f"{done.capitalize()} {counted(count, 'row')}. The next run applies this.")


def _print_releases(entries: "pl.DataFrame", limit: int, output: Format) -> None:
    rows = (
        entries.head(limit)
        .rename({"table_name": "table", "row_id": "id", "column_name": "column"})
        .to_dicts()
    )
    if output is Format.JSON:
        print_json({"released": entries.height, "rows": rows})
    elif rows:
        lines = [
            (r["id"], r["table"], r["rule"], f"{r['released_at']:%Y-%m-%d}", r["actor"], r["reason"])
            for r in rows
        ]
        print_table(("id", "table", "rule", "on", "by", "reason"), lines, text_columns=6)
        say(f"\n{len(rows):,} of {counted(entries.height, 'release')}.")
    else:
        say("No row has been released.")
