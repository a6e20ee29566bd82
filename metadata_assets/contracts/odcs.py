"""Reads the Open Data Contract Standard, v3. Each thing that a file says becomes a term, is listed as
unenforced, or is a mere description.

The standard's own Pydantic model checks the file's shape. It ignores keys that it does not know, so the
file is then walked as it was written.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from open_data_contract_standard import model as standard
from pydantic import BaseModel

from metadata_assets.catalog.facts import Key
from metadata_assets.config.document import Document, Mistake, Place
from metadata_assets.config.mistakes import validated
from metadata_assets.contracts import terms
from metadata_assets.contracts.model import (
    FRESHNESS,
    SCHEMA,
    Contract,
    Limit,
    Metric,
    Property,
    SchemaObject,
    Term,
    Unenforced,
)
from metadata_assets.contracts.rules import why_no_rule
from metadata_assets.contracts.terms import Entry, UnenforceableError
from metadata_assets.contracts.types import LOGICAL_TYPES, logical_type, physical_type
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.store.hashing import hash_value

_REQUIRED = {
    "apiVersion": "v3.1.0",
    "kind": "DataContract",
    "id": "orders",
    "version": "1.0.0",
    "status": "active",
}
_FRESHNESS = ("latency", "ly", "freshness")
_NESTED = "only a table's own columns are checked, and nothing inside them"
_COMPUTED = "how a value is computed is not compared with lineage"
_NOT_CHECKED = {
    "roles": "Assay grants no access to a source",
    "price": "it is not about the data",
    "classification": "it is not applied as a tag. Use `assay tag add`",
    "encryptedName": "encryption cannot be seen in a schema",
    "partitioned": "partitions are not harvested",
    "transformLogic": _COMPUTED,
    "transformSourceObjects": _COMPUTED,
    "items": _NESTED,
    "map": _NESTED,
    "schedule": "terms are checked with each run, and not on a schedule of their own",
    "usage": "it is prose",
    "limitations": "it is prose",
    "context": "it is prose",
}


def read_contract(document: Document) -> Contract:
    data = document.data
    if not isinstance(data, dict) or not data.keys() & _REQUIRED.keys() - {"id", "version"}:
        raise InputError(
            f"{document.where()}: this is not a contract in the Open Data Contract Standard, which starts "
            "with `apiVersion: v3.1.0` and `kind: DataContract`. `assay contract draft TABLE` writes one."
        )
    if not re.match(r"v?3(\.|$)", str(data.get("apiVersion") or "3")):
        raise InputError(
            f'{document.where("apiVersion")}: "{data["apiVersion"]}" is not v3 of the Open Data Contract '
            "Standard. Convert the contract to v3."
        )
    validated(standard.OpenDataContractStandard, data, document, list(_mistakes(data)))
    return contract_of(data)


def contract_of(data: Entry) -> Contract:
    """Of data that `read_contract` has accepted."""
    reader, servers = _Reader(data), data.get("servers") or ()
    return Contract(
        data["id"].strip(),
        data["version"].strip(),
        data["status"].strip().lower(),
        hash_value(data),
        data.get("name"),
        _owner(data.get("team") or {}),
        data.get("dataProduct"),
        tuple(filter(None, (server.get("server") for server in servers))),
        _qualifiers(servers),
        tuple(replace(each, terms=tuple(reader.terms[each.name])) for each in reader.objects),
        tuple(reader.unenforced),
    )


def _mistakes(data: Entry) -> Iterator[Mistake]:
    for key, example in _REQUIRED.items():
        if not str(data.get(key) or "").strip():
            yield Mistake((key,), f"is missing. Add it, as in `{key}: {example}`.")
        elif not str(data[key]).isprintable():
            yield Mistake((key,), "should be one line of plain text.")
    if data.get("kind") not in (None, "", _REQUIRED["kind"]):
        yield Mistake(("kind",), "should be DataContract.")
    yield from _naming_mistakes(data, "schema", ())


def _naming_mistakes(holder: Entry, key: str, place: Place) -> Iterator[Mistake]:
    seen = set()
    for at, entry in _entries(holder, key, place):
        if not (name := str(entry.get("name") or "").strip()):
            yield Mistake(at, '"name" is missing. Add it.')
        elif name in seen:
            yield Mistake((*at, "name"), f'"{name}" is given twice. Keep one.')
        seen.add(name)
        yield from _naming_mistakes(entry, "properties", at)


def _entries(holder: Entry, key: str, place: Place) -> list[tuple[Place, Entry]]:
    items = holder[key] if isinstance(holder.get(key), list) else []
    return [((*place, key, index), item) for index, item in enumerate(items) if isinstance(item, dict)]


def _is_true(value: object) -> bool:
    return str(value).lower() in ("true", "yes", "on", "1", "y", "t")


def _owner(team: Any) -> str | None:
    members = team if isinstance(team, list) else team.get("members") or ()
    present = (member for member in members if not member.get("dateOut"))
    owners = (member.get("username") for member in present if "owner" in str(member.get("role")).lower())
    return next(owners, None) or (team.get("name") if isinstance(team, dict) else None)


def _qualifiers(servers: Collection[Entry]) -> tuple[str, ...]:
    found: list[tuple[str | None, ...]] = []
    for server in servers:
        schema = server.get("schema") or server.get("dataset")
        database = server.get("database") or server.get("catalog") or server.get("project")
        found += [(database, schema), (schema,)]
    return tuple(dict.fromkeys(".".join(filter(None, parts)) for parts in found if any(parts)))


class _Reader:
    def __init__(self, data: Entry) -> None:
        self.terms: dict[str, list[Term]] = defaultdict(list)
        self.unenforced: list[Unenforced] = []
        entries = _entries(data, "schema", ())
        self.objects = [self._object(place, entry) for place, entry in entries]
        # What follows may refer to any object.
        for (place, entry), owner in zip(entries, self.objects, strict=True):
            self._promises(entry, place, owner, None)
            for (at, inner), each in zip(_entries(entry, "properties", place), owner.properties, strict=True):
                self._promises(inner, at, owner, each)
        for place, entry in _entries(data, "slaProperties", ()):
            self._service_level(entry, place, data.get("slaDefaultElement"))
        self._rest(data, (), "", standard.OpenDataContractStandard)
        self._rest(data.get("description") or {}, ("description",), "", standard.Description)

    def _object(self, place: Place, entry: Entry) -> SchemaObject:
        name, entries = entry["name"], _entries(entry, "properties", place)
        properties = [self._property(name, at, inner) for at, inner in entries]
        pairs = [(inner, each) for (_, inner), each in zip(entries, properties, strict=True)]
        keys = [
            (Key("unique", (p.column,)), (*p.place, "unique")) for e, p in pairs if _is_true(e.get("unique"))
        ]
        primary = [(e, p) for e, p in pairs if _is_true(e.get("primaryKey"))]
        primary.sort(key=lambda pair: float(pair[0].get("primaryKeyPosition") or 0))
        if primary:
            columns = tuple(each.column for _, each in primary)
            keys.append((Key("primary", columns), (*primary[0][1].place, "primaryKey")))
        places = {key.columns: at for key, at in keys}
        self.terms[name] += [Term(at, SCHEMA, Metric.DUPLICATES, columns) for columns, at in places.items()]
        self._rest(entry, place, name, standard.SchemaObject)
        table = entry.get("physicalName") or name
        return SchemaObject(place, name, table, entry.get("id"), tuple(properties), tuple(k for k, _ in keys))

    def _property(self, owner: str, place: Place, entry: Entry) -> Property:
        options, subject = entry.get("logicalTypeOptions") or {}, f"{owner}.{entry['name']}"
        required = [key for key in ("required", "primaryKey") if _is_true(entry.get(key))]
        found = Property(
            place,
            entry["name"],
            entry.get("physicalName") or entry["name"],
            entry.get("id"),
            entry.get("logicalType") and entry["logicalType"].lower(),
            entry.get("physicalType"),
            is_required=bool(required),
            is_zoned=_is_true(options.get("timezone")),
            format=str(options.get("format") or "") or None,
        )
        if required:
            self.terms[owner].append(Term((*place, required[0]), SCHEMA, Metric.NULLS, (found.column,)))
        if found.logical_type not in (None, *LOGICAL_TYPES):
            reason = f"it is not known. {did_you_mean(str(found.logical_type), LOGICAL_TYPES)}"
            self._skip((*place, "logicalType"), subject, "logicalType", reason, found.logical_type)
        if found.physical_type and not logical_type(physical_type(found)):
            reason = f'"{found.physical_type}" is not a type that Assay can compare with another'
            self._skip((*place, "physicalType"), subject, "physicalType", reason, found.physical_type)
        if entry.get("enum"):
            with self._attempt((*place, "enum"), subject, "enum", entry["enum"]):
                values = terms.listed([item.get("value") for item in entry["enum"]])
                term = Term((*place, "enum"), SCHEMA, Metric.UNLISTED, (found.column,), values=values)
                self._add(owner, term)
        self._options(options, (*place, "logicalTypeOptions"), owner, found)
        for at, inner in _entries(entry, "properties", place):
            self._skip(at, subject, f"nested property {inner['name']}", _NESTED, inner)
        self._rest(entry, place, subject, standard.SchemaProperty)
        return found

    def _options(self, options: Entry, place: Place, owner: str, of: Property) -> None:
        def pattern_term(given: Entry, at: Place, column: str) -> Term:
            return Term(at, SCHEMA, Metric.UNMATCHED, (column,), text=terms.pattern(given["pattern"]))

        makers: dict[tuple[str, ...], Callable[[Entry, Place, str], Term]] = {
            terms.RANGE_OPTIONS: terms.range_term,
            terms.LENGTH_OPTIONS: terms.length_term,
            ("pattern",): pattern_term,
        }
        subject, rest = f"{owner}.{of.name}", dict(options)
        for keys, make in makers.items():
            if given := {key: rest.pop(key) for key in keys if key in rest}:
                at = (*place, next(iter(given)))
                with self._attempt(at, subject, ", ".join(given), given):
                    self._add(owner, make(given, at, of.column))
        for key, value in rest.items():
            self._skip((*place, key), subject, key, "Assay has no check for this option of a type", value)

    def _promises(self, holder: Entry, place: Place, owner: SchemaObject, of: Property | None) -> None:
        subject, column = (f"{owner.name}.{of.name}", of.column) if of else (owner.name, None)
        for at, entry in _entries(holder, "quality", place):
            name = next(filter(None, map(entry.get, ("metric", "rule", "name", "type"))), "text")
            with self._attempt(at, subject, f"quality {name}", entry):
                self._add(owner.name, *terms.quality_terms(entry, at, column, partial(_column, owner)))
                self._rest(entry, at, subject, standard.DataQuality, also=terms.argument_names(entry))
        for at, entry in _entries(holder, "relationships", place):
            with self._attempt(at, subject, "relationship", entry):
                self.terms[owner.name].append(self._foreign_key(entry, at, owner, column))

    def _foreign_key(self, entry: Entry, place: Place, owner: SchemaObject, column: str | None) -> Term:
        starts, ends = (
            [self._element(name, owner) for name in ([side] if isinstance(side, str) else side or ())]
            for side in (entry.get("from"), entry.get("to"))
        )
        columns = (column,) if column else tuple(name for of, name in starts if name and of is owner)
        targets = tuple(name for _, name in ends if name)
        if not columns or len(columns) != len(targets) or len({of.name for of, _ in ends}) > 1:
            raise UnenforceableError("it does not lead from columns of this object to as many of one other")
        return Term(place, SCHEMA, Metric.ORPHANS, columns, parent=ends[0][0].name, parent_columns=targets)

    def _service_level(self, entry: Entry, place: Place, default: str | None) -> None:
        name, elements = str(entry.get("property")), entry.get("element") or default
        with self._attempt(place, "", f"service level {name}", entry):
            if name.lower() not in _FRESHNESS:
                raise UnenforceableError("of the service levels, only latency and freshness are measured")
            limit = Limit(high=terms.hours(entry.get("value"), entry.get("unit")))
            named = [self._element(each.strip()) for each in elements.split(",")] if elements else []
            if not (named or self.objects):
                raise UnenforceableError("the contract has no schema object")
            for owner, column in named or [(each, None) for each in self.objects]:
                term = Term(place, FRESHNESS, Metric.AGE, (column,) if column else (), limit)
                self._add(owner.name, term)
            self._rest(entry, place, "", standard.ServiceLevelAgreementProperty)

    def _element(self, reference: str, near: SchemaObject | None = None) -> tuple[SchemaObject, str | None]:
        """Reads `object`, `object.property`, `schema/ID/properties/ID`, and a lone object's `property`."""
        if "#" in reference:
            raise UnenforceableError(f'"{reference}" lies in another contract')
        if path := re.fullmatch(r"/?schema/([^/]+)/properties/([^/]+)", reference):
            reference = ".".join(path.groups())
        for each in self.objects:
            for name in filter(None, (each.name, each.table, each.id)):
                if reference.casefold() == name.casefold():
                    return each, None
                if reference.casefold().startswith(f"{name.casefold()}."):
                    return each, _column(each, reference[len(name) + 1 :])
        if "." not in reference and (only := near or (self.objects[0] if len(self.objects) == 1 else None)):
            return only, _column(only, reference)
        name = reference.partition(".")[0]
        hint = did_you_mean(name, (each.name for each in self.objects))
        raise UnenforceableError(f'the contract has no schema object "{name}". {hint}')

    def _rest(
        self, entry: Entry, place: Place, subject: str, shape: type[BaseModel], also: Collection[str] = ()
    ) -> None:
        known = [*(field.alias or name for name, field in shape.model_fields.items()), *also]
        for key, value in entry.items():
            if key not in known:
                reason = f"the standard has no such key here. {did_you_mean(key, known)}"
                self._skip((*place, key), subject, key, reason, value)
            elif key in _NOT_CHECKED and value and str(value).lower() != "false":
                self._skip((*place, key), subject, key, _NOT_CHECKED[key], value)

    def _add(self, owner: str, *found: Term) -> None:
        if reason := next(filter(None, map(why_no_rule, found)), None):
            raise UnenforceableError(reason)
        self.terms[owner] += found

    @contextmanager
    def _attempt(self, place: Place, subject: str, term: str, content: object) -> Iterator[None]:
        try:
            yield
        except UnenforceableError as error:
            self._skip(place, subject, term, str(error), content)

    def _skip(self, place: Place, subject: str, term: str, reason: str, content: object) -> None:
        self.unenforced.append(Unenforced(place, subject, term, reason, hash_value(content)))


def _column(owner: SchemaObject, name: str) -> str:
    for each in owner.properties:
        if name.casefold() in map(str.casefold, filter(None, (each.name, each.column, each.id))):
            return each.column
    if not owner.properties:
        return name
    hint = did_you_mean(name, (each.name for each in owner.properties))
    raise UnenforceableError(f'{owner.name} has no property "{name}". {hint}')
