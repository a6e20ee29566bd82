"""Finds every mistake in `assay.yaml` at once, so that mending it takes one round."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from metadata_assets.config.document import Document, Mistake, Place
from metadata_assets.config.model import HUB, KINDS, RESERVED_SOURCE_NAMES, Config
from metadata_assets.errors import InputError, did_you_mean

_NAME = re.compile(r"[a-z][a-z0-9_]*")
_EXAMPLES = {
    "table": "table: crm.contacts",
    "id": "id: contact_id",
    "fields": "fields: {surname: family_name}",
    "tables": "tables: [{table: crm.contacts, id: contact_id, fields: {surname: family_name}}]",
    "reads": "reads: [crm.contacts.email]",
    "kind": f"kind: {' | '.join(KINDS)}",
}


def validate(document: Document) -> Config:
    data = _with_defaults(document.data)
    mistakes = list(document.repeated_keys)
    config = Config()
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        mistakes += _explained(error.errors())
    # These read the raw data: a mistake above must not hide the ones between sections.
    mistakes += [*_source_mistakes(data), *_entity_mistakes(data), *_consumer_mistakes(data)]
    if not mistakes:
        return config
    lines = sorted({(m.line or document.line_of(m.place), _dotted(m.place), m.message) for m in mistakes})
    count = f"{len(lines)} mistake{'s' * (len(lines) > 1)}"
    listed = [f"{document.path.name}:{line}: {place}: {message}" for line, place, message in lines]
    raise InputError("\n".join([f"{count} in {document.path}", *listed]))


def _with_defaults(data: object) -> object:
    """An empty section is no section, and an entity named after a kind is of that kind."""
    if not isinstance(data, dict):
        return {} if data is None else data
    data = {key: value for key, value in data.items() if value is not None or key not in Config.model_fields}
    for name, entity in _entries(data, "entities"):
        if name in KINDS:
            entity.setdefault("kind", name)
    return data


def _dotted(place: Place) -> str:
    parts = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    return parts.lstrip(".") or "top level"


def _explained(errors: list[ErrorDetails]) -> Iterator[Mistake]:
    for error in errors:
        place, given = error["loc"], error["input"]
        match error["type"]:
            case "extra_forbidden":
                yield Mistake(place, f"unknown setting. {did_you_mean(str(place[-1]), _keys_at(place[:-1]))}")
            case "missing":
                example = _EXAMPLES.get(str(place[-1]), place[-1])
                yield Mistake(place[:-1], f'"{place[-1]}" is missing. Add it, as in `{example}`.')
            case "literal_error":
                choices = re.findall(r"'(\w+)'", error["ctx"]["expected"])
                yield Mistake(place, f'"{given or ""}" is not known. {did_you_mean(str(given), choices)}')
            case "too_short" if given:
                pass  # Its items were refused, and each has its own message.
            case "too_short" | "string_too_short":
                yield Mistake(place, "is empty. Give it a value.")
            case "model_type" | "dict_type":
                yield Mistake(place, "should hold `key: value` lines, indented beneath it.")
            case "tuple_type":
                yield Mistake(place, "should be a list. Start each item with `- `, or write [a, b].")
            case _:
                yield Mistake(place, f"{error['msg'].replace('Input should', 'should')}.")


def _keys_at(place: Place) -> list[str]:
    section: type[BaseModel] = Config
    parts = iter(place)
    for part in parts:
        annotation = section.model_fields[str(part)].annotation
        if arguments := get_args(annotation):
            next(parts, None)  # The name or the index inside this collection.
        section = next(
            kind
            for kind in (annotation, *arguments)
            if isinstance(kind, type) and issubclass(kind, BaseModel)
        )
    return list(section.model_fields)


def _section(data: object, name: str) -> dict[str, Any]:
    section = data.get(name) if isinstance(data, dict) else None
    return section if isinstance(section, dict) else {}


def _entries(data: object, name: str) -> list[tuple[str, dict[str, Any]]]:
    return [(key, value) for key, value in _section(data, name).items() if isinstance(value, dict)]


def _items(value: object) -> list[tuple[int, Any]]:
    return list(enumerate(value)) if isinstance(value, list) else []


def _name_mistakes(section: str, name: str) -> Iterator[Mistake]:
    if not _NAME.fullmatch(name):
        plain = re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "_", name.lower())).strip("_") or "my_name"
        yield Mistake((section, name), f'use lower-case letters, digits and _ in a name, as in "{plain}".')


def _source_mistakes(data: object) -> Iterator[Mistake]:
    for name, source in _entries(data, "sources"):
        place = ("sources", name)
        yield from _name_mistakes("sources", name)
        if name in RESERVED_SOURCE_NAMES:
            yield Mistake(place, f'the hub uses this name. Choose another, such as "{name}_db".')
        given = [key for key in ("path", "url", "project_dir") if source.get(key)]
        if len(given) != 1:
            yield Mistake(place, "give exactly one of path, url and project_dir.")
        elif (kind := source.get("type")) and kind not in _TYPES_BY_KEY[given[0]]:
            yield Mistake(
                (*place, "type"), f"with {given[0]}, type is {' or '.join(_TYPES_BY_KEY[given[0]])}."
            )
        for key in ("profiles_dir", "target"):
            if key in source and "project_dir" not in source:
                yield Mistake((*place, key), "applies only to a dbt project. Add project_dir, or remove it.")
        if isinstance(warehouse := source.get("warehouse"), str):
            others = [other for other in _section(data, "sources") if other != name]
            yield from _unknown_source((*place, "warehouse"), warehouse, others)


_TYPES_BY_KEY = {
    "path": ("duckdb", "sqlite", "files", "dbt"),
    "url": ("database",),
    "project_dir": ("dbt",),
}


def _entity_mistakes(data: object) -> Iterator[Mistake]:
    sources = list(_section(data, "sources"))
    for name, entity in _entries(data, "entities"):
        yield from _name_mistakes("entities", name)
        seen: list[str] = []
        for index, table in _items(entity.get("tables")):
            if isinstance(table, dict) and isinstance(reference := table.get("table"), str):
                place = ("entities", name, "tables", index, "table")
                yield from _reference_mistakes(place, reference, sources)
                if reference.casefold() in seen:
                    yield Mistake(place, f'"{reference}" is listed twice. Join the two entries.')
                seen.append(reference.casefold())
        try:
            merge = float(entity.get("merge_threshold", 0.90))
            review = float(entity.get("review_threshold", 0.75))
        except (TypeError, ValueError):
            continue
        if review > merge:
            message = f"review_threshold ({review}) is above merge_threshold ({merge}). Lower it."
            yield Mistake(("entities", name, "review_threshold"), message)


def _consumer_mistakes(data: object) -> Iterator[Mistake]:
    sources = [*_section(data, "sources"), HUB]
    for name, consumer in _entries(data, "consumers"):
        for index, reference in _items(consumer.get("reads")):
            if isinstance(reference, str):
                yield from _reference_mistakes(("consumers", name, "reads", index), reference, sources)


def _reference_mistakes(place: Place, reference: str, sources: list[str]) -> Iterator[Mistake]:
    source, _, table = reference.partition(".")
    if table:
        yield from _unknown_source(place, source, sources)
    else:
        example = f"{source}.my_table" if source in sources else f"{next(iter(sources), 'crm')}.{source}"
        yield Mistake(place, f'write the source, a dot and the table, as in "{example}".')


def _unknown_source(place: Place, name: str, sources: list[str]) -> Iterator[Mistake]:
    if name not in sources:
        yield Mistake(place, f'there is no source "{name}". {did_you_mean(name, sources)}')
