"""The rows that failed a rule, masked to the visitor's clearance, and letting them out."""

from typing import Annotated, Any

import polars as pl
from fastapi import Depends, Response

from metadata_assets.access.policy import Permission
from metadata_assets.errors import InputError
from metadata_assets.plurals import counted
from metadata_assets.quality import releases
from metadata_assets.quality.deciding import decide_on_rows
from metadata_assets.quality.overview import shown_rows
from metadata_assets.web.console.paging import PageNumber, paging
from metadata_assets.web.console.rendering import done, render
from metadata_assets.web.console.routing import console_router
from metadata_assets.web.console.visits import Submits, Visit, Visits

router = console_router("/quality")
Reader = Annotated[Visit, Depends(Visits(Permission.RECORDS))]
Decider = Annotated[Visit, Depends(Submits(Permission.DECIDE))]


@router.get("/quarantine")
def quarantine(visit: Reader, table: str = "", rule: str = "", page: PageNumber = 1) -> Response:
    """One table at a time, since each has its own columns."""
    with visit.graph():  # The tags that mask must be those of today's settings.
        held = releases.held_entries(visit.guard.store)
    by_table = {str(name): rows for (name,), rows in held.group_by("table_name", maintain_order=True)}
    table = table or next(iter(by_table), "")
    entries = by_table.get(table, held.clear())
    chosen = entries.filter(rule=rule) if rule else entries
    ids = chosen["row_id"].unique(maintain_order=True)
    place = paging(len(ids), page)
    on_page = chosen.filter(pl.col("row_id").is_in(ids.slice(place["offset"], place["size"]).to_list()))
    rows = list(shown_rows(visit.guard, on_page, place["size"]))
    document = {
        "table": table,
        "rule": rule,
        "tables": {name: releases.count_rows(rows) for name, rows in by_table.items()},
        "rules": sorted({*entries["rule"], rule} - {""}),
        "may_decide": bool(rows) and visit.guard.may(Permission.DECIDE, table),
        "columns": _failing_first(rows),
        "held": place | {"rows": rows},
    }
    return render(visit.request, "quality/quarantine.html", document)


@router.get("/released")
def released(visit: Reader, page: PageNumber = 1) -> Response:
    entries = releases.released_entries(visit.guard.store).reverse()
    place = paging(entries.height, page)
    names = {"table_name": "table", "row_id": "id", "column_name": "column"}
    rows = entries.slice(place["offset"], place["size"]).rename(names).to_dicts()
    own = {name for name in {row["table"] for row in rows} if visit.guard.may(Permission.DECIDE, name)}
    document = {"releases": place | {"rows": [row | {"may_decide": row["table"] in own} for row in rows]}}
    return render(visit.request, "quality/released.html", document)


@router.post("/release")
def release(visit: Decider) -> Response:
    return done(visit, f"Released {_decide(visit, is_release=True)}", "/quality/quarantine")


@router.post("/recall")
def recall(visit: Decider) -> Response:
    return done(visit, f"Recalled {_decide(visit, is_release=False)}", "/quality/released")


def _decide(visit: Visit, *, is_release: bool) -> str:
    if not (ids := [str(each) for each in visit.form.getlist("id")]):
        raise InputError("No row is ticked. Go back and tick those that you mean.")
    entries = decide_on_rows(
        visit.guard,
        ids,
        table=visit.required("table"),
        rule=visit.text("rule") or None,
        reason=visit.required("reason"),
        is_release=is_release,
        at=visit.now,
    )
    return f"{counted(releases.count_rows(entries), 'row')}. The next run applies this."


def _failing_first(rows: list[dict[str, Any]]) -> list[str]:
    failing = {(fail["column"] or "").casefold() for row in rows for fail in row["fails"]}
    names = dict.fromkeys(name for row in rows for name in row["values"] or ())
    return sorted(names, key=lambda name: name.casefold() not in failing)
