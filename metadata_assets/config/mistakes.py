"""Finds every mistake in `assay.yaml` at once, so that mending it takes one round."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from metadata_assets.config.document import Document, Mistake, Place, dotted
from metadata_assets.config.model import (
    HUB,
    KINDS,
    MEANINGS,
    RESERVED_SOURCE_NAMES,
    Config,
    FileMapping,
    Rules,
    fields_among,
)
from metadata_assets.config.quality import CodeSetSettings, Rule, RuleKind
from metadata_assets.config.quality_mistakes import code_set_mistakes, order_mistakes, rule_mistakes
from metadata_assets.config.spark import OWN_SPLINK_ON_SPARK
from metadata_assets.errors import InputError, did_you_mean

ModelT = TypeVar("ModelT", bound=BaseModel)
_NAME = re.compile(r"[a-z][a-z0-9_]*")
_TABLE_PATTERN = re.compile(r"(?!\^)[^.\\]+(\.[^.\\]+){0,2}")
_TYPES_BY_KEY = {
    "path": ("duckdb", "sqlite", "files", "dbt"),
    "url": ("database",),
    "project_dir": ("dbt",),
}
_EXAMPLES = {
    "table": "table: crm.contacts",
    "fields": "fields: {surname: family_name}",
    "tables": "tables: [{table: crm.contacts, id: contact_id, fields: {surname: family_name}}]",
    "reads": "reads: [crm.contacts.email]",
    "kind": f"kind: {' | '.join(KINDS)}",
}


def validate(document: Document) -> Config:
    data = _with_defaults(document.data)
    # These read the raw data: a mistake within one section must not hide the ones between sections.
    between = [
        *_source_mistakes(data),
        *_entity_mistakes(data),
        *_consumer_mistakes(data),
        *_quality_mistakes(data),
        *(found for name in _section(data, "publish") for found in _name_mistakes("publish", name)),
    ]
    return validated(Config, data, document, between)


def validate_mapping(document: Document) -> FileMapping:
    data = document.data
    between = list(_matching_mistakes((), data, [data])) if isinstance(data, dict) else []
    return validated(FileMapping, data, document, between)


def validated(model: type[ModelT], data: object, document: Document, mistakes: list[Mistake]) -> ModelT:
    mistakes += document.repeated_keys
    try:
        valid = model.model_validate(data)
        if not mistakes:
            return valid
    except ValidationError as error:
        mistakes += _explained(model, error.errors())
    lines = sorted({(m.line or document.line_of(m.place), dotted(m.place), m.message) for m in mistakes})
    count = f"{len(lines)} mistake{'s' * (len(lines) > 1)}"
    listed = [f"{document.path.name}:{line}: {place}: {message}" for line, place, message in lines]
    raise InputError("\n".join([f"{count} in {document.path}", *listed]))


def _with_defaults(data: object) -> object:
    """An empty section is none, an entity named after a kind is of that kind, and codes may be a list."""
    if not isinstance(data, dict):
        return {} if data is None else data
    data = {key: value for key, value in data.items() if value is not None or key not in Config.model_fields}
    for name, entity in _entries(data, "entities"):
        if name in KINDS:
            entity.setdefault("kind", name)
    for _, code_set in _entries(_section(data, "quality"), "code_sets"):
        if isinstance(codes := code_set.get("codes"), list) and all(isinstance(c, str) for c in codes):
            code_set["codes"] = dict.fromkeys(codes)
    return data


def _explained(model: type[BaseModel], errors: list[ErrorDetails]) -> Iterator[Mistake]:
    for error in errors:
        place, given = error["loc"], error["input"]
        match error["type"]:
            case "extra_forbidden":
                yield Mistake(
                    place, f"unknown setting. {did_you_mean(str(place[-1]), _keys_at(model, place[:-1]))}"
                )
            case "missing":
                example = _EXAMPLES.get(str(place[-1]), place[-1])
                example = f"kind: {' | '.join(get_args(RuleKind))}" if place[0] == "quality" else example
                yield Mistake(place[:-1], f'"{place[-1]}" is missing. Add it, as in `{example}`.')
            case "literal_error":
                choices = re.findall(r"'(\w+)'", error["ctx"]["expected"])
                yield Mistake(place, f'"{given or ""}" is not known. {did_you_mean(str(given), choices)}')
            case "too_short" if isinstance(given, dict) and len(given) == 1 and place[-1] == "columns":
                yield Mistake(place, "needs two columns or more, each with the source of its ids.")
            case "too_short" if given and len(given) >= error["ctx"]["min_length"]:
                pass  # Its items were refused, and each has its own message.
            case "too_short" if given:
                yield Mistake(place, f"needs {error['ctx']['min_length']} items, and has {len(given)}.")
            case "too_short" | "string_too_short":
                yield Mistake(place, "is empty. Give it a value.")
            case "model_type" | "dict_type":
                yield Mistake(place, "should hold `key: value` lines, indented beneath it.")
            case "tuple_type":
                yield Mistake(place, "should be a list. Start each item with `- `, or write [a, b].")
            case _:
                yield Mistake(place, f"{error['msg'].replace('Input should', 'should')}.")


def _keys_at(section: type[BaseModel], place: Place) -> list[str]:
    kind: Any = section
    for part in place:
        kind = _holder(kind)
        # In a collection, `part` is a name or an index.
        kind = (
            get_args(kind)[get_origin(kind) is dict]
            if get_origin(kind)
            else kind.model_fields[part].annotation
        )
    return list(_holder(kind).model_fields)


def _holder(kind: Any) -> Any:
    """The section or collection itself, of a setting that is optional or constrained."""
    while get_origin(kind) in (Annotated, Union, UnionType):
        kind = get_args(kind)[0]
    return kind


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
        given = [key for key in _TYPES_BY_KEY if source.get(key)]
        if len(given) != 1:
            yield Mistake(place, "give exactly one of path, url and project_dir.")
        elif (kind := source.get("type")) and kind not in _TYPES_BY_KEY[given[0]]:
            yield Mistake(
                (*place, "type"), f"with {given[0]}, type is {' or '.join(_TYPES_BY_KEY[given[0]])}."
            )
        if "://" in str(source.get("path")):
            yield Mistake(
                (*place, "path"), "takes a local file or folder. Give a database's address as `url`."
            )
        for key in ("profiles_dir", "target"):
            if key in source and "project_dir" not in source:
                yield Mistake((*place, key), "applies only to a dbt project. Add project_dir, or remove it.")
        if "timeout_seconds" in source and "url" not in source:
            yield Mistake((*place, "timeout_seconds"), "applies only to a database with a url. Remove it.")
        for key in ("include", "exclude"):
            for index, pattern in enumerate(source[key] if isinstance(source.get(key), list) else ()):
                if isinstance(pattern, str) and not _TABLE_PATTERN.fullmatch(pattern):
                    yield Mistake(
                        (*place, key, index),
                        "write table, schema.table or database.schema.table, with * for any text, "
                        'as in "sales.*". It is not a regular expression.',
                    )
        if isinstance(warehouse := source.get("warehouse"), str):
            others = [other for other in _section(data, "sources") if other != name]
            yield from _unknown_source((*place, "warehouse"), warehouse, others)


def _entity_mistakes(data: object) -> Iterator[Mistake]:
    sources, entities = list(_section(data, "sources")), list(_section(data, "entities"))
    for name, entity in _entries(data, "entities"):
        yield from _name_mistakes("entities", name)
        seen: list[str] = []
        place: Place
        for index, table in _items(entity.get("tables")):
            if isinstance(table, dict) and isinstance(reference := table.get("table"), str):
                place = ("entities", name, "tables", index, "table")
                yield from _reference_mistakes(place, reference, sources)
                if reference.casefold() in seen:
                    yield Mistake(place, f'"{reference}" is listed twice. Join the two entries.')
                seen.append(reference.casefold())
            for link_name, link in _entries(table, "links"):
                if isinstance(target := link.get("entity"), str) and target not in entities:
                    place = ("entities", name, "tables", index, "links", link_name, "entity")
                    yield Mistake(place, f'there is no entity "{target}". {did_you_mean(target, entities)}')
        for index, listed in _items(entity.get("mapping_tables")):
            if isinstance(listed, dict) and isinstance(reference := listed.get("table"), str):
                place = ("entities", name, "mapping_tables", index, "table")
                yield from _reference_mistakes(place, reference, sources)
        tables = [table for _, table in _items(entity.get("tables")) if isinstance(table, dict)]
        yield from _matching_mistakes(("entities", name), entity, tables)


def _matching_mistakes(
    place: Place, rules: dict[str, Any], tables: list[dict[str, Any]]
) -> Iterator[Mistake]:
    with suppress(TypeError, ValueError):
        merge, review = (
            float(rules.get(key, Rules.model_fields[key].default))
            for key in ("merge_threshold", "review_threshold")
        )
        if review > merge:
            message = f"review_threshold ({review}) is above merge_threshold ({merge}). Lower it."
            yield Mistake((*place, "review_threshold"), message)
    if rules.get("engine") == "spark" and rules.get("splink"):
        yield Mistake((*place, "splink"), OWN_SPLINK_ON_SPARK)

    named: list[tuple[Place, str]] = [
        (("exact_rules", index), field)
        for index, rule in _items(rules.get("exact_rules"))
        for _, field in _items(rule)
        if isinstance(field, str)
    ]
    for field, rule in _section(rules, "survivorship").items():
        named += [] if field == "default" else [(("survivorship", field), field)]
        if rule == "most_recent" and not any(table.get("updated_at") for table in tables):
            message = "most_recent needs a column that dates each record. Name one with `updated_at`."
            yield Mistake((*place, "survivorship", field), message)
    for where, field in named:
        if not fields_among([field]):
            yield Mistake((*place, *where), f'"{field}" is not a meaning. {did_you_mean(field, MEANINGS)}')
    for table in tables:
        for link in _section(table, "links"):
            if not _NAME.fullmatch(link):
                yield Mistake(place, f'the link "{link}" needs a name of lower-case letters, digits and _.')


def _consumer_mistakes(data: object) -> Iterator[Mistake]:
    sources = [*_section(data, "sources"), HUB]
    for name, consumer in _entries(data, "consumers"):
        for index, reference in _items(consumer.get("reads")):
            # Any other name may be a table that events report.
            if reference in sources:
                yield from _reference_mistakes(("consumers", name, "reads", index), reference, sources)


def _quality_mistakes(data: object) -> Iterator[Mistake]:
    quality, sources = _section(data, "quality"), _section(data, "sources")
    built = [*RESERVED_SOURCE_NAMES, *(name for name, s in _entries(data, "sources") if s.get("project_dir"))]
    for section in ("rules", "code_sets"):
        for name, entry in _entries(quality, section):
            place = ("quality", section, name)
            yield from (replace(mistake, place=place) for mistake in _name_mistakes(section, name))
            with suppress(ValidationError):  # Those are reported with the rest.
                if section == "rules":
                    rule = Rule.model_validate(entry)
                    found = [
                        *rule_mistakes(rule, _section(quality, "code_sets")),
                        *order_mistakes(rule, built),
                    ]
                else:
                    found = list(code_set_mistakes(CodeSetSettings.model_validate(entry), sources))
                yield from (Mistake((*place, setting), message) for setting, message in found)
    if "no_breaking_drift" in _section(quality, "rules"):
        yield Mistake(
            ("quality", "rules", "no_breaking_drift"), "the drift check has this name. Choose another."
        )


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
