"""Freshness, data products, retention and model reviews."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli import findings
from metadata_assets.cli.catalog import AsOfOption
from metadata_assets.cli.context import may, needs, open_catalog, open_store
from metadata_assets.cli.findings import caught_up
from metadata_assets.cli.output import Format, FormatOption, note, one_line, print_json, print_table, say
from metadata_assets.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.reliability.freshness import Entry
    from metadata_assets.store.database import Store

HarvestOption = Annotated[
    bool, typer.Option(help="First harvest the sources, and read the tables concerned.")
]


def register(app: typer.Typer) -> None:
    app.add_typer(findings.app, name="findings")
    for command in (findings.incidents, freshness, products, retention, models):
        app.command()(command)


@needs(Permission.READ)
def freshness(
    name: Annotated[str | None, typer.Argument(help="A source, or any table. Default: all.")] = None,
    as_of: AsOfOption = None,
    harvest: HarvestOption = True,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show whether sources and tables are fresh, and their error budgets. Exits 1 if one is breached."""
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.catalog.lookup import Lookup
    from metadata_assets.catalog.moments import parse_moment
    from metadata_assets.reliability.freshness import freshness_report, table_entry
    from metadata_assets.reliability.measuring import look_for_refreshes

    moment = parse_moment(as_of, "--as-of")
    if moment and moment.year < 1970:
        raise InputError(f'--as-of "{as_of}" is before 1970. Give a later time.')
    unreadable = _measure(look_for_refreshes) if harvest and not moment else []
    (store, workspace), now = open_catalog() if moment else caught_up(), moment or datetime.now(UTC)
    with store.read() as connection:
        # Today's tables, since what a harvest finds may have been refreshed before it ran.
        graph = Graph(connection)
        if name is None or (workspace and name in workspace.config.sources):
            entries = [e for e in freshness_report(graph, workspace, now) if name in (None, e.name)]
        else:
            entries = [table_entry(graph, workspace, Lookup(graph).table(name), now)]
    if output is Format.JSON:
        kinds = {f"{kind}s": [e.to_json() for e in entries if e.kind == kind] for kind in ("source", "table")}
        print_json(kinds | {"unreadable": unreadable})
    elif entries:
        rows = [(e.name, e.state, e.owner or "nobody", *_budget_cells(e), e.reason) for e in entries]
        print_table(("Name", "State", "Owner", "Fresh", "Budget used", "Why"), rows, text_columns=6)
    else:
        say("Nothing is watched. Give a source, or a table under `datasets`, `max_age_hours` in assay.yaml.")
    _exit(has_failed=any(entry.state == "breached" for entry in entries), unreadable=unreadable)


@needs(Permission.READ)
def products(
    name: Annotated[str | None, typer.Argument(help="Default: all.")] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show the health of data products. Exits 1 if one is breached."""
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.reliability.products import products as all_products

    store, workspace = caught_up()
    with store.read() as connection:
        known = all_products(Graph(connection), workspace, datetime.now(UTC))
    shown = [product for product in known if name is None or product.name.casefold() == name.casefold()]
    if name is not None and not shown:
        raise InputError(f'There is no data product "{name}". {did_you_mean(name, [p.name for p in known])}')
    if output is Format.JSON:
        print_json({"products": [product.to_json() for product in shown]})
    elif not shown:
        say("There is no data product. Add one under `consumers` in assay.yaml, with `kind: data_product`.")
    for product in shown if output is Format.TEXT else ():
        healthy = f"{product.healthy_datasets} of {len(product.datasets)} datasets healthy"
        say(f"{product.name} ({product.owner or 'no owner'}): {product.state}, {healthy}")
        for word, parts in (("checks passed", product.datasets), ("terms kept", product.contracts)):
            for part in parts:
                title = part.name if parts is product.datasets else f"contract {part.name}"
                figure = f", {part.checks_passed} of {part.checks} {word}" if part.checks else ""
                say(f"  {title}: {part.state}{figure}")
                for reason in part.reasons:
                    say(f"    {one_line(reason)}")
    _exit(has_failed=any(product.state == "breached" for product in shown))


@needs(Permission.READ)
def retention(harvest: HarvestOption = True, output: FormatOption = Format.TEXT) -> None:
    """Show retention periods and legal holds. Exits 1 if data is overdue."""
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.reliability.measuring import count_old_rows
    from metadata_assets.reliability.retention import retention_report

    unreadable = _measure(count_old_rows) if harvest else []
    store, workspace = caught_up()
    with store.read() as connection:
        report = retention_report(Graph(connection), workspace, datetime.now(UTC))
    if output is Format.JSON:
        print_json({"datasets": [found.to_json() for found in report], "unreadable": unreadable})
    elif report:
        rows = [
            (
                r.table.label,
                r.state,
                r.table.owner or "nobody",
                one_line("; ".join(r.holds)) or "none",
                r.reason,
            )
            for r in report
        ]
        print_table(("Dataset", "State", "Owner", "Legal hold", "Why"), rows, text_columns=5)
    else:
        say("Nothing is declared. Set `retention_days` or `legal_hold` under `datasets` in assay.yaml.")
    _exit(has_failed=any(found.state == "overdue" for found in report), unreadable=unreadable)


@needs(Permission.READ)
def models(output: FormatOption = Format.TEXT) -> None:
    """Show ML models and their reviews. Exits 1 if sensitive data reaches one that has none."""
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.reliability.models import models as all_models

    store, workspace = caught_up()
    with store.read() as connection:
        found = all_models(Graph(connection), workspace, datetime.now(UTC))
    if output is Format.JSON:
        print_json({"models": [model.to_json() for model in found]})
    elif found:
        rows = [
            (
                m.name,
                m.owner or "nobody",
                m.risk_tier or "not set",
                m.state,
                str(m.review_due or ""),
                m.exposure,
            )
            for m in found
        ]
        print_table(
            ("Model", "Owner", "Risk", "Review", "Holds until", "Sensitive data"), rows, text_columns=6
        )
    else:
        say("There is no ML model. Add one under `consumers` in assay.yaml, with `kind: ml_model`.")
    _exit(has_failed=any(model.is_exposed for model in found))


def _measure(measure: Callable[["Workspace", "Store"], list[str]]) -> list[str]:
    """Returns what could not be read."""
    from metadata_assets.catalog.declarations import declare_if_changed
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.hub.polling import catch_up as harvest_changed

    if not (workspace := Workspace.load_if_there()):
        return []
    if not may(Permission.OPERATE):
        note("No source is read first, since this token may not run jobs.")
        return []
    unreadable, _ = harvest_changed(workspace, store := open_store())
    declare_if_changed(store, workspace)
    problems = [problem for problem in measure(workspace, store) if not problem.endswith(tuple(unreadable))]
    for problem in (*unreadable, *problems):
        note(problem)
    return [*unreadable, *problems]


def _budget_cells(entry: "Entry") -> tuple[str, str]:
    from metadata_assets.catalog.freshness import span

    if not (budget := entry.budget):
        return "not measured", "not measured"
    fresh = budget.measured - budget.stale
    # Rounded down, so that 100% is only for data that was never stale.
    percent = fresh * 10_000 // budget.measured / 100
    return (
        f"{span(fresh)} of {span(budget.measured)} ({percent:g}%)",
        f"{span(budget.stale)} of {span(budget.allowed)}{', spent' * budget.is_spent}",
    )


def _exit(*, has_failed: bool, unreadable: list[str] | None = None) -> None:
    if has_failed or unreadable:
        raise typer.Exit(1 if has_failed else 2)
