"""Reference data. Each change to a code set or its mappings is kept as a numbered version."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.harvest.sheets import read_sheets
from metadata_assets.harvest.sources import existing_path
from metadata_assets.store import ledger
from metadata_assets.store.database import Store
from metadata_assets.store.hashing import hash_value
from metadata_assets.store.quality_schema import code_sets

Codes = dict[str, str | None]
Mappings = dict[str, dict[str, str]]


@dataclass(frozen=True)
class CodeSet:
    name: str
    version: int
    recorded_at: datetime
    codes: Codes
    """Each with its label."""
    mappings: Mappings

    def mapping_of(self, name: str) -> dict[str, str]:
        """A source's own codes, or a table's. What is said of a table adds to what is said of its source."""
        folded = {known.casefold(): mapping for known, mapping in self.mappings.items()}
        return folded.get(name.partition(".")[0].casefold(), {}) | folded.get(name.casefold(), {})

    def accepted_in(self, table: str) -> list[str]:
        return sorted({*self.codes, *self.mapping_of(table)})

    def local_codes(self, name: str) -> dict[str, list[str]]:
        found = defaultdict(list)
        for local, code in sorted(self.mapping_of(name).items()):
            found[code].append(local)
        return dict(found)

    def translate(self, value: str, source: str | None, target: str | None) -> list[str]:
        """What `target` calls the code that `source` calls `value`. `None` stands for the set's own."""
        own = self.mapping_of(source) if source else {}
        if (code := own.get(value, value)) not in self.codes:
            raise InputError(
                f'"{value}" is no code of {self.name}. {did_you_mean(value, [*self.codes, *own])}'
            )
        if not target:
            return [code]
        # Unmapped, a code is its own name there, unless that name already means another.
        return self.local_codes(target).get(code) or ([] if code in self.mapping_of(target) else [code])

    def changes_since(self, earlier: "CodeSet") -> dict[str, list[str]]:
        both = self.codes.keys() & earlier.codes.keys()
        sources = self.mappings.keys() | earlier.mappings.keys()
        return {
            "added": sorted(self.codes.keys() - both),
            "removed": sorted(earlier.codes.keys() - both),
            "relabelled": sorted(code for code in both if self.codes[code] != earlier.codes[code]),
            "remapped": sorted(s for s in sources if self.mappings.get(s) != earlier.mappings.get(s)),
        }

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


def version_summaries(connection: sa.Connection) -> list[dict[str, Any]]:
    query = sa.select(code_sets).order_by(code_sets.c.name, code_sets.c.version)
    found = [CodeSet(**row._asdict()) for row in connection.execute(query)]
    return [
        {
            "name": this.name,
            "version": this.version,
            "recorded_at": this.recorded_at,
            "codes": len(this.codes),
            "mapped": sorted(this.mappings),
            "changes": this.changes_since(found[n - 1]) if this.version > 1 else {},
        }
        for n, this in enumerate(found)
    ]


def find_code_set(connection: sa.Connection, name: str, version: int | None = None) -> CodeSet:
    """By default its latest version."""
    if not (last := connection.scalar(sa.select(sa.func.max(code_sets.c.version)).filter_by(name=name))):
        names: Iterable[str] = connection.scalars(sa.select(code_sets.c.name).distinct())
        raise InputError(f'there is no code set "{name}". {did_you_mean(name, names)}')
    if version and version > last:
        raise InputError(f"the code set {name} has no version {version}. Its latest is {last}.")
    row = connection.execute(sa.select(code_sets).filter_by(name=name, version=version or last)).one()
    return CodeSet(**row._asdict())


def record_code_sets(workspace: Workspace, store: Store, names: Iterable[str], at: datetime) -> None:
    """Adds a version for each that differs from its latest."""
    for name in names:
        codes, mappings = _as_declared(workspace, name)
        with store.write() as connection:
            newest = sa.select(code_sets).filter_by(name=name).order_by(code_sets.c.version.desc()).limit(1)
            last = connection.execute(newest).first()
            if last and (last.codes, last.mappings) == (codes, mappings):
                continue
            version = last.version + 1 if last else 1
            row = CodeSet(name, version, at, codes, mappings)
            connection.execute(code_sets.insert().values(vars(row)))
            entry = {"code_set": name, "version": version, "hash": hash_value([codes, mappings])}
            ledger.append(connection, "code_set.versioned", entry, actor=ledger.POLICY, at=at)


def _as_declared(workspace: Workspace, name: str) -> tuple[Codes, Mappings]:
    settings = workspace.config.quality.code_sets[name]
    try:
        codes, mappings = _from_file(workspace, settings.file) if settings.file else (settings.codes, {})
        for source, mapping in settings.mappings.items():
            if unknown := set(mapping.values()) - codes.keys():
                code = min(unknown)
                raise InputError(f'{source} maps to "{code}", which is no code. {did_you_mean(code, codes)}')
            mappings[source] = mappings.get(source, {}) | mapping
    except InputError as error:
        raise InputError(f"{workspace.document.where('quality', 'code_sets', name)}: {error}") from None
    return codes, mappings


def _from_file(workspace: Workspace, file: str) -> tuple[Codes, Mappings]:
    """A column named after a source or table holds its own code. A code may have several rows."""
    path = existing_path(workspace, file)
    rows = next(iter(read_sheets(path).values()), None)
    names = {name.strip().casefold(): name for name in rows.columns} if rows is not None else {}
    if rows is None or "code" not in names:
        raise InputError(f'{path} has no column "code". {did_you_mean("code", names.values())}')
    codes: Codes = {}
    mappings: Mappings = {name: {} for name in names if name.partition(".")[0] in workspace.config.sources}
    for number, found in enumerate(rows.iter_rows(named=True), 1):
        row = {name: str(found[spelling] or "").strip() for name, spelling in names.items()}
        if not (code := row["code"]):
            if any(row.values()):
                raise InputError(f"{path}: record {number} has no code. Add it, or remove the record.")
            continue
        codes[code] = codes.get(code) or row.get("label") or None
        for source, mapping in mappings.items():
            if row[source] and (other := mapping.setdefault(row[source], code)) != code:
                raise InputError(
                    f'{path}: record {number}: "{row[source]}" of {source} stands for both {other} '
                    f"and {code}. Keep one."
                )
    if not codes:
        raise InputError(f"{path} holds no codes.")
    return codes, mappings
