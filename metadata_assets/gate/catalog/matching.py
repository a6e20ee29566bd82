"""What a proposed assay.yaml changes: how entities are matched, and the columns of their golden tables."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from metadata_assets.catalog.changes import CERTAIN
from metadata_assets.config.document import Document, read_document
from metadata_assets.config.mistakes import validate
from metadata_assets.config.model import Config, Entity
from metadata_assets.gate.catalog.files import File, Read
from metadata_assets.gate.catalog.golden import GOLDEN
from metadata_assets.gate.evidence import MISSING, Evidence, Gap, ProposedChange, RuleChange
from metadata_assets.gate.frozen import digest

_SPLINK = "Splink settings"
_UNREADABLE = "unreadable"
_LONGEST_VALUE = 60


class Settings(NamedTuple):
    config: Config
    document: Document
    read: Read
    """Gives a file that the settings name."""


def parse_settings(file: File, read: Read) -> Settings:
    with TemporaryDirectory() as folder:
        path = Path(folder, Path(file.name).name.removesuffix(".gz") or "assay.yaml")
        path.write_bytes(file.content)
        document = read_document(path)
    document.path = Path(file.name)
    return Settings(validate(document), document, read)


def compare_settings(in_force: Settings, head: Settings, base: Settings | None = None) -> Evidence:
    """A new entity changes no rule. An entity that is as `base` has it is not this proposal's doing."""
    parts = []
    for name, before in in_force.config.entities.items():
        after = head.config.entities.get(name)
        is_as_base = base is not None and base.config.entities.get(name) == after
        # The Splink file may still differ.
        if is_as_base and not (after and after.splink):
            continue
        place = {"owner": before.owner, "file": str(head.document.path)}
        changes = [
            ProposedChange(
                kind,
                f"{GOLDEN}.{name}",
                column,
                new_name,
                confidence=CERTAIN if new_name else None,
                line=head.document.line_of(("entities", name)),
                **place,
            )
            for kind, column, new_name in _column_changes(before, after)
            if not is_as_base
        ]
        parts.append(Evidence(changes=tuple(changes)))
        if after:
            was, now = _meaning(before, in_force.read), _meaning(after, head.read)
            if is_as_base:
                was = now | {_SPLINK: was[_SPLINK]}
            parts.append(_rule_change(name, was, now, before.owner, str(head.document.path)))
    return Evidence().merged(*parts)


def _rule_change(
    name: str, was: Mapping[str, object], now: Mapping[str, object], owner: str | None, file: str
) -> Evidence:
    differing = [
        _told(key, was.get(key), now.get(key)) for key in {**was, **now} if was.get(key) != now.get(key)
    ]
    change = RuleChange(name, "; ".join(differing), digest([was, now]), owner, file)
    if now[_SPLINK] == _UNREADABLE:
        cure = "Add the file to the change, as JSON."
        return Evidence(gaps=(Gap(MISSING, name, f"its {_SPLINK} cannot be read", (change.id,), cure, file),))
    return Evidence(rule_changes=(change,) if differing else ())


def _meaning(entity: Entity, read: Read) -> dict[str, object]:
    """Equal for two spellings of the same rules. Owners, descriptions and review times are no part of it."""
    rules, exact = entity.survivorship, entity.exact_rules
    listed = (
        json.dumps([table.table.casefold(), table.columns], sort_keys=True) for table in entity.mapping_tables
    )
    meaning: dict[str, object] = {
        "kind": entity.kind,
        "merge_threshold": entity.merge_threshold,
        "review_threshold": entity.review_threshold,
        "exact_rules": exact and sorted({" + ".join(sorted(set(rule))) for rule in exact}),
        "mapping_tables": sorted(listed),
        "duplicate_free_sources": sorted(set(entity.duplicate_free_sources)),
        # A tie goes to the table that is listed first.
        "source_priority": list(dict.fromkeys([*entity.source_priority, *(t.table for t in entity.tables)])),
        "repeated_ids": entity.repeated_ids,
        _SPLINK: _splink(read, entity.splink) if entity.splink else None,
    }
    for field, kind in entity.fields.items():
        rule = rules.get(field) or rules.get(kind) or rules.get("default") or "most_frequent"
        meaning[f"survivorship of {field}"] = None if rule == "most_frequent" else rule
    for table in entity.tables:
        where = f"in {table.table.casefold()}"
        named = {name: column for name, column in table.renames.items() if not name.startswith("reference_")}
        meaning |= {f"{name} {where}": column.casefold() for name, column in named.items()}
        meaning |= {f"reference {column} {where}": source for column, source in table.references.items()}
        meaning |= {f"link {name} {where}": [link.entity, link.source] for name, link in table.links.items()}
        meaning[f"date_order {where}"] = table.date_order
    return {key: value for key, value in meaning.items() if value is not None or key == _SPLINK}


def _splink(read: Read, path: str) -> str:
    try:
        return digest(json.loads(read(path) or b""))
    except (ValueError, RecursionError):
        return _UNREADABLE


def _told(key: str, was: object, now: object) -> str:
    values = [
        ", ".join(map(str, v)) or "none" if isinstance(v, list | tuple) else str(v or "unset")
        for v in (was, now)
    ]
    is_short = key != _SPLINK and max(map(len, values)) <= _LONGEST_VALUE
    return f"{key} from {values[0]} to {values[1]}" if is_short else key


def _golden_columns(entity: Entity) -> dict[str, set[tuple[str, str]]]:
    """Those that the settings decide, each with the columns that it is made from."""
    found: dict[str, set[tuple[str, str]]] = {}
    for table in entity.tables:
        links = {link.column: f"{name}_mdm_id" for name, link in table.links.items()}
        for column, name in (*table.hub_names.items(), *links.items()):
            found.setdefault(name, set()).add((table.table.casefold(), column.casefold()))
    return found


def _column_changes(before: Entity, after: Entity | None) -> Iterator[tuple[str, str | None, str | None]]:
    if after is None:
        yield "table_removed", None, None
        return
    was, now = _golden_columns(before), _golden_columns(after)
    added = {name: sources for name, sources in now.items() if name not in was}
    for name in (name for name in was if name not in now):
        new_name = next((other for other, sources in added.items() if sources == was[name]), None)
        added.pop(new_name or "", None)
        yield "column_renamed" if new_name else "column_removed", name, new_name
    yield from (("column_added", name, None) for name in added)
