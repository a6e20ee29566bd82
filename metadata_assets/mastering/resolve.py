"""`assay resolve`: from files to golden records, through the same steps as the Dagster assets."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from metadata_assets.config.document import read_document
from metadata_assets.config.mistakes import validate_mapping
from metadata_assets.config.model import KINDS, Columns, FileMapping
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.mastering import export
from metadata_assets.mastering.candidates import propose
from metadata_assets.mastering.clusters import match_entity
from metadata_assets.mastering.entities import (
    Certified,
    Plan,
    certified_entities,
    chosen_entities,
    read_splink,
)
from metadata_assets.mastering.file_input import (
    Sheet,
    input_tables,
    is_told_by,
    read_files,
    read_mapping_tables,
    reading_of,
)
from metadata_assets.mastering.inference import infer_fields, infer_kind
from metadata_assets.mastering.intake import InputTable
from metadata_assets.mastering.lookalikes import lookalikes
from metadata_assets.mastering.publication import publish
from metadata_assets.mastering.queue import with_names
from metadata_assets.mastering.stages import Matched
from metadata_assets.mastering.suppression.screening import screen_tables
from metadata_assets.mastering.survivorship import NAME_MEANINGS
from metadata_assets.store.database import Store

_ERASED = "the person was erased"


@dataclass(frozen=True)
class Request:
    files: Sequence[str]
    out: Path | None
    mapping: Path | None = None
    kind: str | None = None
    name: str | None = None
    retrain: bool = False
    is_shrink_confirmed: bool = False
    confirmed: Sequence[Columns] = ()
    """What a person says that the columns of each sheet mean, in the order of `read_files`."""
    require_sources: Callable[[Iterable[str]], None] = lambda _: None
    """Called with the sources whose records would be replaced, before anything lasting is written."""


@dataclass(frozen=True)
class Outcome:
    entity: str
    kind: str
    records: int
    placed: int
    rejected: int
    golden_records: int
    to_review: int
    sources_left_out: list[str]
    mappings: list[dict[str, Any]]
    warnings: list[str]


def resolve(store: Store, request: Request, tell: Callable[[str], None] = lambda _: None) -> Outcome:
    # Calls take turns from the start: each reads what the last one remembered of its sources.
    with store.lock("resolve"):
        return _resolve(store, request, tell)


def apply_decisions(store: Store, entity: str) -> None:
    """Resolves an entity of files again from the records that it has, so that nobody needs the files."""
    with store.lock("resolve"), store.entity_lock(entity):
        plan = chosen_entities(store, entity)[entity].plan
        if not plan.is_from_files:
            raise InputError(f"{entity} is mastered by `assay run`, which applies its decisions.")
        listed = read_mapping_tables(plan)
        publish(store, plan, propose(store, plan, match_entity(store, plan, [], listed)))


def _resolve(store: Store, request: Request, tell: Callable[[str], None]) -> Outcome:
    document = read_document(request.mapping) if request.mapping else None
    mapping = validate_mapping(document) if document else FileMapping()
    sheets = read_files(request.files)
    exports = {(request.out / name).resolve() for name in export.FILES} if request.out else set()
    if overwritten := {sheet.path.resolve() for sheet in sheets} & exports:
        raise InputError(f"--out would overwrite the input {overwritten.pop()}. Give another folder.")
    plan = plan_for(store, request, mapping, sheets)
    tables, warnings = input_tables(sheets, mapping, document, plan, request.confirmed)
    is_confirmed = bool(request.confirmed)
    readings = {
        t.name: reading_of(t, plan.readings.get(t.name), is_told=is_confirmed or is_told_by(mapping, sheet))
        for sheet, t in tables
    }
    alike = lookalikes(store, plan, [sheet for sheet, table in tables if not table.columns.source])
    plan = replace(plan, readings=plan.readings | readings)
    listed = read_mapping_tables(plan)
    if request.out:
        export.prepare_folder(request.out)
    for sheet, table in tables:
        tell(_describe(sheet, table, plan.kind))

    with store.entity_lock(plan.name):
        screened, kept_out = screen_tables(store, plan.kind, [table for _, table in tables])
        matched = match_entity(store, plan, screened, listed, retrain=request.retrain)
        request.require_sources({*matched.source_sizes, *(table.name for _, table in tables)})
        matched = _excusing_erased(matched, [table for _, table in tables], kept_out)
        candidates = propose(store, plan, matched, is_shrink_confirmed=request.is_shrink_confirmed)
        _, published = publish(store, plan, candidates)
        # Every input record has its row, so that a script can account for each.
        crosswalk = pl.concat([published["crosswalk"], kept_out], how="diagonal")
        rejected = pl.concat(
            [published["quarantine"], kept_out.with_columns(reason=pl.lit(_ERASED))], how="diagonal"
        )
        if request.out:
            exported = published | {"crosswalk": crosswalk, "rejected": rejected}
            warnings += _export(store, request.out, plan.name, exported)
    # A source that this call ends has moved to the new name, and is not doubled.
    warnings += [
        f"{each} Both sources are kept." if is_confirmed else each.warning
        for each in alike
        if each.source in published["crosswalk"]["source"]
    ]
    if kept_out.height:
        warnings.append(f"Kept out {kept_out.height:,} of the records, as those of somebody who was erased.")
    return Outcome(
        entity=plan.name,
        kind=plan.kind,
        records=crosswalk.height,
        placed=crosswalk["mdm_id"].count(),
        rejected=rejected.height,
        golden_records=published["golden"].height,
        to_review=published["review"].height,
        sources_left_out=sorted(set(published["crosswalk"]["source"].unique()) - matched.source_sizes.keys()),
        mappings=[
            {"file": str(sheet), **table.columns.model_dump(exclude_defaults=True)} for sheet, table in tables
        ],
        warnings=[*warnings, *matched.warnings],
    )


def _export(store: Store, out: Path, entity: str, tables: dict[str, pl.DataFrame]) -> list[str]:
    """Returns warnings."""
    safe = {
        "golden.csv": tables["golden"].sort("source_keys"),
        "review.csv": with_names(store, tables["review"]),
        "rejected.csv": tables["rejected"].sort(pl.all()),
        "retired.csv": tables["retired"],
    }
    export.remember_folder(store, out, entity)
    # Programs join on the crosswalk's keys, so those alone are written exactly as they came.
    crosswalk = tables["crosswalk"]
    export.write_files(
        out, {"crosswalk.csv": crosswalk} | {n: export.as_plain_text(t) for n, t in safe.items()}
    )
    if crosswalk.select(export.is_formula(pl.col("source", "source_id")).any()).row(0) != (False, False):
        return ["Some keys in crosswalk.csv start like formulas. Import that file as text."]
    return []


def _excusing_erased(matched: Matched, tables: Sequence[InputTable], kept_out: pl.DataFrame) -> Matched:
    """A file that has nobody but an erased person in it has not arrived empty."""
    filled = {table.name for table in tables if table.rows.height and kept_out.height}
    sizes = {source: n for source, n in matched.source_sizes.items() if any(n) or source not in filled}
    return replace(matched, source_sizes=sizes)


def plan_for(store: Store, request: Request, mapping: FileMapping, sheets: Sequence[Sheet]) -> Plan:
    if request.kind and request.kind not in KINDS:
        raise InputError(f'--entity "{request.kind}" is not a kind. {did_you_mean(request.kind, KINDS)}')
    if request.name and not re.fullmatch(r"[a-z][a-z0-9_]*", request.name):
        raise InputError(f'--name "{request.name}": use lower-case letters, digits and _.')
    with store.read() as connection:
        known = certified_entities(connection)
    name, kind = name_and_kind(known, sheets, request.name, request.kind or mapping.entity)
    before = known[name].plan if name in known else None
    if before and not (before.is_from_files and before.kind == kind):
        why = (
            f"is of kind {before.kind}"
            if before.is_from_files
            else "is mastered by `assay run` in this workspace"
        )
        raise InputError(f"The entity {name} {why}. Keep these files apart from it with --name.")
    if request.mapping is None:
        return before or Plan(name, kind, mapping, is_from_files=True)

    folder = request.mapping.parent.absolute()
    listed = tuple(t.model_copy(update={"table": str(folder / t.table)}) for t in mapping.mapping_tables)
    return Plan(
        name,
        kind,
        mapping.model_copy(update={"mapping_tables": listed}),
        is_from_files=True,
        links=(before.links if before else {}) | {link: to.entity for link, to in mapping.links.items()},
        splink=read_splink(folder, mapping.splink),
        readings=before.readings if before else {},
    )


def name_and_kind(
    known: dict[str, Certified], sheets: Sequence[Sheet], name: str | None, kind: str | None
) -> tuple[str, str]:
    """Of the entity that the sheets go to. What is not given is inferred."""
    name = name or kind or _entity_of_sources(known, sheets)
    kind = kind or (known[name].plan.kind if name in known else infer_kind([sheet.rows for sheet in sheets]))
    return name or kind, kind


def _entity_of_sources(known: dict[str, Certified], sheets: Sequence[Sheet]) -> str:
    """A newer export belongs where the last one went, unless it has no name of that kind."""
    for name, certified in known.items():
        for sheet in sheets:
            if last := certified.plan.readings.get(sheet.source):
                still = [
                    meaning for column, meaning in last["columns"]["fields"].items() if sheet.column(column)
                ]
                meanings = [*still, *infer_fields(sheet.rows, certified.plan.kind).values()]
                if len(still) == len(last["columns"]["fields"]) or any(m in NAME_MEANINGS for m in meanings):
                    return name
    return ""


def _describe(sheet: Sheet, table: InputTable, kind: str) -> str:
    columns = table.columns
    lines = [
        f"{sheet}: {table.rows.height:,} {kind} records",
        f"  id: {columns.id or 'none, so derived from the fields'}",
    ]
    lines += [f"  source: {columns.source}"] if columns.source else []
    lines.append(
        "  fields: " + ", ".join(f"{column} as {meaning}" for column, meaning in columns.fields.items())
    )
    if unused := [column for column in sheet.rows.columns if column not in columns.columns_read]:
        lines.append(f"  not used: {', '.join(unused)}")
    return "\n".join(lines)
