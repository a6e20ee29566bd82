"""Golden records: the list, one record with its past, and the decisions that a steward makes there."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query, Response
from fastapi.responses import RedirectResponse

from metadata_assets.access import golden, golden_history
from metadata_assets.access.guard import Guard
from metadata_assets.access.matching import domains_of_records
from metadata_assets.access.policy import Permission
from metadata_assets.access.records import SourceRecords
from metadata_assets.access.refusals import RefusedError
from metadata_assets.access.stewarding import Desk
from metadata_assets.config.model import fields_among
from metadata_assets.errors import InputError
from metadata_assets.mastering.decisions import Decision, standing
from metadata_assets.mastering.entities import chosen_entities
from metadata_assets.mastering.history import former_ids
from metadata_assets.mastering.overview import entity_counts
from metadata_assets.web.console import exports, tasks, uploads
from metadata_assets.web.console.filters import url
from metadata_assets.web.console.paging import PAGE_SIZE, PageNumber, paged, paging
from metadata_assets.web.console.rendering import done, render
from metadata_assets.web.console.routing import console_router
from metadata_assets.web.console.unapplied import unapplied
from metadata_assets.web.console.visits import Submits, Visit, Visits

router = console_router("/master")
Reader = Annotated[Visit, Depends(Visits(Permission.GOLDEN))]
Decider = Annotated[Visit, Depends(Submits(Permission.DECIDE))]
_LISTED_FIELDS = 4
_NAME_PARTS = ("name", "given_name", "family_name", "org_name")


@router.get("")
def entities(visit: Reader) -> Response:
    guard = visit.guard
    found = [each | entity_counts(guard.store, each["name"]) for each in golden.golden_entities(guard)]
    if not guard.may(Permission.RECORDS):
        found = [each | {"records": None, "to_review": None} for each in found]
    document = {"entities": found, "unapplied": unapplied(guard, [each["name"] for each in found])}
    return render(visit.request, "master/entities.html", document)


@router.get("/{entity}")
def records(
    visit: Reader, entity: str, q: Annotated[str, Query(max_length=200)] = "", page: PageNumber = 1
) -> Response:
    with _or_not_found():
        table = golden.GoldenTable(visit.guard, entity)
    tally = table.page(golden.Query(q, limit=0))
    place = paging(tally["total"], page)
    order = "mdm_id" if "display_name" in tally["masked"] else "display_name"
    found = table.page(golden.Query(q, order=order, limit=PAGE_SIZE, offset=place["offset"]))
    rows = found["records"]
    fields = [
        f for f in fields_among(rows[0] if rows else ()) if f not in _NAME_PARTS and any(r[f] for r in rows)
    ]
    document = {
        "entity": entity,
        "q": q,
        "masked": found["masked"],
        "columns": fields[:_LISTED_FIELDS],
        "records": place | {"rows": rows},
        "unapplied": unapplied(visit.guard, [entity]),
    }
    return render(visit.request, "master/records.html", document)


@router.post("/{entity}/export")
def export(visit: Annotated[Visit, Depends(Submits(Permission.GOLDEN))], entity: str) -> Response:
    with _or_not_found():
        chosen_entities(visit.guard.store, entity)
    return tasks.start(visit, f"{entity} for Excel", exports.export, entity)


@router.post("/{entity}/apply")
def apply(visit: Decider, entity: str) -> Response:
    with _or_not_found():
        chosen_entities(visit.guard.store, entity)
    visit.guard.require(Permission.DECIDE, entity)
    return tasks.start(visit, f"Applying decisions to {entity}", uploads.apply_decisions, entity)


@router.get("/{entity}/{mdm_id}")
def record(
    visit: Reader, entity: str, mdm_id: str, was: str = "", page: PageNumber = 1, history_page: PageNumber = 1
) -> Response:
    guard = visit.guard
    with _or_not_found():
        found = golden.GoldenTable(guard, entity).record(mdm_id)
    row = found["record"]
    if row["mdm_id"] != mdm_id:
        # Not permanent, since undoing the merge brings the id back.
        query = {**visit.request.query_params, "was": mdm_id.lower()}
        return RedirectResponse(url("/master", entity, row["mdm_id"], **query), 307)
    with guard.store.read() as connection:
        former = former_ids(connection, entity, mdm_id)
    sources = json.loads(row.get("value_sources") or "{}")
    document = found | {
        "fields": [{"name": f, "value": row[f], "source": sources.get(f)} for f in fields_among(row)],
        "former_ids": former,
        "redirected_from": was if was in former else None,
        "history": paged(golden_history.events(guard, entity, mdm_id), history_page, size=20),
        "unapplied": unapplied(guard, [entity]),
        "stewardship": _stewardship(guard, entity, [mdm_id, *former], page)
        if guard.may(Permission.RECORDS)
        else None,
    }
    return render(visit.request, "master/record.html", document)


@router.post("/{entity}/{mdm_id}/split")
def split(visit: Decider, entity: str, mdm_id: str) -> Response:
    leaving = [str(key) for key in visit.form.getlist("record")]
    made = _desk(visit).split(mdm_id, leaving)
    return done(visit, f"The split is recorded as {made.label}.", url("/master", entity, mdm_id))


@router.post("/{entity}/{mdm_id}/override")
def override(visit: Decider, entity: str, mdm_id: str) -> Response:
    """`seen` is the record's latest override when the page was made, so that none is replaced unseen."""
    guard, field = visit.guard, visit.required("field")
    with guard.store.lock("console-override"):
        with _or_not_found():
            live = golden.GoldenTable(guard, entity).record(mdm_id)["record"]["mdm_id"]
        with guard.store.read() as connection:
            ids = [live, *former_ids(connection, entity, live)]
        for other in standing(golden_history.decisions_about(guard, entity, ids, ()), "override"):
            if other.details["field"] == field and other.id > visit.number("seen"):
                raise HTTPException(409, f"{other.describe()} since you loaded the page. Look at it again.")
        made = _desk(visit).override(live, field, visit.text("value"), entity)
    return done(visit, f"The override is recorded as {made.label}.", url("/master", entity, live))


def _stewardship(guard: Guard, entity: str, ids: list[str], page: int) -> dict[str, Any]:
    source = SourceRecords(guard, entity)
    keys = source.members(ids[0])
    members, domains = paged(keys, page), domains_of_records(guard, entity, keys)
    made = golden_history.decisions_about(guard, entity, ids, keys)
    return {
        "members": members | {"rows": source.read(members["rows"])},
        "may_decide": guard.may(Permission.DECIDE, domains),
        "may_override": [f for f in source.fields if guard.may(Permission.DECIDE, domains, source.tags[f])],
        "decisions": list(map(Decision.to_json, reversed(made))),
        "latest_decision": max((each.id for each in made), default=0),
    }


def _desk(visit: Visit) -> Desk:
    return Desk(visit.guard, visit.now, visit.text("reason") or None)


@contextmanager
def _or_not_found() -> Iterator[None]:
    try:
        yield
    except RefusedError:
        raise
    except InputError as error:
        raise HTTPException(404, str(error)) from None
