"""Browsing and searching the catalog, and its glossary, data products, consumers and code sets."""

from dataclasses import asdict
from functools import partial
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, HTTPException, Query, Response

from metadata_assets.access.policy import Permission
from metadata_assets.catalog import search as searching
from metadata_assets.catalog.facts import Dataset, Node, Spot
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.witnesses import is_harvest, source_of
from metadata_assets.errors import InputError
from metadata_assets.governance.glossary import Term, read_glossary
from metadata_assets.governance.overview import search_notes, spots_of, tags_in
from metadata_assets.governance.tags import Tags
from metadata_assets.quality.code_sets import find_code_set, record_code_sets, version_summaries
from metadata_assets.reliability.inbox import NOBODY
from metadata_assets.reliability.products import Product, products
from metadata_assets.web.console.pages.catalog_names import or_not_found, place_json, tag_marks
from metadata_assets.web.console.paging import PageNumber, paged
from metadata_assets.web.console.rendering import render
from metadata_assets.web.console.routing import console_router
from metadata_assets.web.console.visits import Visit, Visits

Reader = Annotated[Visit, Depends(Visits(Permission.READ))]
_TERMS_SHOWN = 5

router = console_router("/catalog")


@router.get("")
def tables(
    visit: Reader,
    q: Annotated[str, Query(max_length=500)] = "",
    kind: str = "",
    source: str = "",
    owner: str = "",
    tag: str = "",
    page: PageNumber = 1,
) -> Response:
    with visit.graph() as graph:
        if q.strip():
            return render(visit.request, "catalog/search.html", _search(visit, graph, q.strip(), kind, page))
        return render(visit.request, "catalog/tables.html", _browse(visit, graph, source, owner, tag, page))


def _search(visit: Visit, graph: Graph, query: str, kind: str, page: int) -> dict[str, Any]:
    tags, notes = tags_in(graph, visit.guard.workspace), search_notes(graph, visit.guard.workspace)
    try:
        hits = searching.search(graph, query, notes)
    except InputError:  # It holds no word.
        hits = []

    def hit_json(hit: searching.Hit) -> dict[str, Any]:
        if hit.kind == "consumer":
            return asdict(hit) | {"tags": []}
        spot = Spot(Node(hit.namespace, hit.table), hit.column)
        marks = tag_marks(tags, [spot] if hit.column else spots_of(graph, [spot.node]))
        return asdict(hit) | place_json(graph, spot) | {"tags": marks}

    return {
        "q": query,
        "kind": kind,
        "terms": [
            {"name": term.name, "definition": term.definition}
            for term in read_glossary(graph, visit.guard.workspace).terms
            if any(query.casefold() in word.casefold() for word in (term.name, *term.synonyms))
        ][:_TERMS_SHOWN],
        "counts": {each: sum(hit.kind == each for hit in hits) for each in ("table", "column", "consumer")},
        "is_empty": graph.first_known_at() is None,
        "results": paged([hit for hit in hits if kind in ("", hit.kind)], page, hit_json),
    }


class _Listed(NamedTuple):
    order: str
    source: str
    owner: str
    tags: dict[str, dict[str, Any]]


def _listed(tags: Tags, node: Node) -> _Listed:
    graph, table = tags.graph, tags.graph.dataset(node)
    marks = {mark["name"]: mark for mark in tag_marks(tags, spots_of(graph, [node]))}
    return _Listed(table.label.casefold(), _source_of(graph, node), table.owner or NOBODY, marks)


def _browse(visit: Visit, graph: Graph, source: str, owner: str, tag: str, page: int) -> dict[str, Any]:
    tags = tags_in(graph, visit.guard.workspace)
    known = {n: tags.remembered("listed tables", n, partial(_listed, tags, n)) for n in graph.tables()}
    chosen = [
        node
        for node, table in sorted(known.items(), key=lambda item: item[1].order)
        if source in ("", table.source) and owner in ("", table.owner) and (not tag or tag in table.tags)
    ]

    def table_json(node: Node) -> dict[str, Any]:
        table = graph.dataset(node)
        return place_json(graph, Spot(node, None)) | {
            "source": known[node].source,
            "kind": table.kind,
            "owner": table.owner,
            "description": table.description,
            "columns": len(table.columns),
            "tags": list(known[node].tags.values()),
        }

    return {
        "filters": {"source": source, "owner": owner, "tag": tag},
        "choices": {
            "source": sorted({*(table.source for table in known.values()), source} - {""}),
            "owner": sorted({*(table.owner for table in known.values()), owner} - {""}),
            "tag": sorted({*(name for table in known.values() for name in table.tags), tag} - {""}),
        },
        "known": len(known),
        "tables": paged(chosen, page, table_json),
    }


def _source_of(graph: Graph, node: Node) -> str:
    """Failing a harvest, the group that its label names, such as `golden`, or else its namespace."""
    witnesses = (said.witness for said in graph.statements(node, Dataset))
    label = graph.label(node)
    unharvested = node.namespace if label == node.name else label.partition(".")[0]
    return next((source_of(witness) for witness in witnesses if is_harvest(witness)), unharvested)


@router.get("/glossary")
def glossary(visit: Reader, term: str = "", page: PageNumber = 1) -> Response:
    with visit.graph() as graph:
        found = read_glossary(graph, visit.guard.workspace)
        is_sensitive = visit.guard.vocabulary.is_sensitive

        def term_json(each: Term) -> dict[str, Any]:
            return {key: value for key, value in vars(each).items() if key != "spots"} | {
                "tags": [{"name": tag, "is_sensitive": is_sensitive(tag)} for tag in each.tags],
                "columns": [place_json(graph, spot) for spot in each.spots],
            }

        terms = sorted((t for t in found.terms if term in ("", t.name)), key=lambda t: t.name.casefold())
        if term and not terms:
            raise HTTPException(404, f'The glossary has no term "{term}".')
        document = {"term": term, "terms": paged(terms, page, term_json), "problems": found.warnings}
    return render(visit.request, "catalog/glossary.html", document)


@router.get("/products")
def data_products(visit: Reader, page: PageNumber = 1) -> Response:
    with visit.graph() as graph:
        found = products(graph, visit.guard.workspace, visit.now)
    return render(visit.request, "catalog/products.html", {"products": paged(found, page, Product.to_json)})


@router.get("/consumers")
def consumers(visit: Reader, name: str = "", page: PageNumber = 1) -> Response:
    with visit.graph() as graph:
        known = graph.consumers()

        def consumer_json(node: Node) -> dict[str, Any]:
            consumer, reads = known[node], dict.fromkeys(edge.link.source for edge in graph.inputs(node))
            return {
                "name": node.name,
                "kind": consumer.kind,
                "owner": consumer.owner,
                "description": consumer.description,
                "reads": [place_json(graph, Spot(table, None)) for table in reads],
            }

        chosen = sorted((n for n in known if name in ("", n.name)), key=lambda n: (n.name.casefold(), n))
        if name and not chosen:
            raise HTTPException(404, f'The catalog has no consumer "{name}".')
        document = {"name": name, "consumers": paged(chosen, page, consumer_json)}
    return render(visit.request, "catalog/consumers.html", document)


@router.get("/codes")
def code_sets(
    visit: Reader,
    name: str = "",
    version: Annotated[int | None, Query(ge=1, le=1_000_000)] = None,
    page: PageNumber = 1,
) -> Response:
    """As `assay codes` does, it first records what has changed in assay.yaml, if the visitor may run jobs."""
    guard, problems = visit.guard, []
    for declared in guard.config.quality.code_sets if guard.may(Permission.OPERATE) else ():
        try:
            if guard.workspace and name in ("", declared):
                record_code_sets(guard.workspace, guard.store, [declared], visit.now)
        except InputError as error:
            problems.append(str(error))
    with guard.store.read() as connection:
        versions = version_summaries(connection)
        with or_not_found():
            chosen = find_code_set(connection, name, version) if name else None
    if not chosen:
        latest = list({each["name"]: each for each in versions}.values())
        document = {"code_sets": paged(latest, page), "problems": problems}
        return render(visit.request, "catalog/code_sets.html", document)
    theirs = {source: chosen.local_codes(source) for source in chosen.mappings}

    def code_json(code: str) -> dict[str, Any]:
        local = {source: codes.get(code, []) for source, codes in theirs.items()}
        return {"code": code, "label": chosen.codes[code], "local": local}

    return render(
        visit.request,
        "catalog/code_set.html",
        {
            "name": name,
            "shown_version": chosen.version,
            "versions": [each for each in reversed(versions) if each["name"] == name],
            "mapped": list(theirs),
            "codes": paged(list(chosen.codes), page, code_json),
            "problems": problems,
        },
    )
