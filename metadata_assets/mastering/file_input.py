"""From the files given to `assay resolve`, and a mapping that may be partial or absent, to input tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import polars as pl

from metadata_assets.config.document import Document
from metadata_assets.config.model import Columns, FileMapping, MappingTable
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.harvest.sheets import file_stem, read_sheets
from metadata_assets.mastering.entities import Plan
from metadata_assets.mastering.inference import infer_fields, infer_id, infer_source, plain_heading
from metadata_assets.mastering.intake import InputTable
from metadata_assets.mastering.survivorship import NAME_MEANINGS


@dataclass(frozen=True)
class Sheet:
    path: Path
    source: str
    name: str
    rows: pl.DataFrame

    def __str__(self) -> str:
        return f'{self.path.name}, sheet "{self.name}"' if self.name else self.path.name

    def column(self, name: str | None) -> str | None:
        """Its column of this name, in any case and spacing."""
        if name is None or name in self.rows.columns:
            return name
        wanted = _squeezed(name)
        return next((column for column in self.rows.columns if wanted and _squeezed(column) == wanted), None)


def _squeezed(column: str) -> str:
    return plain_heading(column).replace(" ", "")


def read_files(arguments: Sequence[str]) -> list[Sheet]:
    """Each is FILE, or SOURCE=FILE."""
    sheets = []
    for argument in dict.fromkeys(arguments):
        source, _, rest = argument.partition("=")
        path = Path(rest) if rest and not Path(argument).exists() else Path(argument)
        if not path.is_file():
            beside = [sibling.name for sibling in path.parent.glob("*") if sibling.is_file()]
            raise InputError(f"{path} is not a file. {did_you_mean(path.name, beside) if beside else ''}")
        source = file_stem(path) if path == Path(argument) else source
        sheets += [Sheet(path, source, name, rows) for name, rows in read_sheets(path).items()]
    return sheets


def input_tables(
    sheets: Sequence[Sheet],
    mapping: FileMapping,
    document: Document | None,
    plan: Plan,
    confirmed: Sequence[Columns] = (),
) -> tuple[list[tuple[Sheet, InputTable]], list[str]]:
    """The tables, each with the sheet it came from, and warnings."""
    warnings = _absent_columns(sheets, mapping, document) if document else []
    meanings = confirmed or [_columns(sheet, mapping, plan.kind) for sheet in sheets]
    chosen = list(zip(sheets, meanings, strict=True))
    tables = []
    for sheet, columns in chosen:
        if (source := _source_of(sheet, columns, chosen)) is None:
            warnings.append(f"{sheet} was left out: none of its columns has a known meaning.")
            continue
        last = plan.readings.get(source)
        columns = _as_last_read(sheet, columns, mapping, last) if last and not confirmed else columns
        if not columns.fields:
            cure = "Add them to the mapping." if mapping.fields else "Say what they mean with --mapping."
            raise InputError(
                f"{sheet}: none of its columns has a known meaning: {', '.join(sheet.rows.columns)}. {cure}"
            )
        id_fields = last["id_fields"] if last else list(columns.hub_names.values())
        tables.append((sheet, InputTable(source, hub_rows(sheet, columns), columns, id_fields)))
    named = [
        any(meaning in NAME_MEANINGS for meaning in table.columns.fields.values()) for _, table in tables
    ]
    warnings += [
        f"{sheet} has no column known to be a name, so its records are rejected unless they match another's. "
        + ("Upload it again and choose one." if confirmed else _how_to_name(sheet, table.columns, plan.kind))
        for (sheet, table), has_name in zip(tables, named, strict=True)
        if any(named) and not has_name
    ]
    return tables, warnings


def hub_rows(sheet: Sheet, columns: Columns) -> pl.DataFrame:
    return pl.DataFrame([sheet.rows[column].alias(name) for name, column in columns.renames.items()])


def _how_to_name(sheet: Sheet, columns: Columns, kind: str) -> str:
    unused = [column for column in sheet.rows.columns if column not in columns.columns_read]
    meaning = "name" if kind in ("person", "location") else "org_name"
    example = f'{{"infer": true, "fields": {{"COLUMN": "{meaning}"}}}}'
    parts = ", or given_name and family_name" if kind == "person" else ""
    return f"Say which it is with --mapping, as in {example}{parts}." + (
        f" Not used: {', '.join(unused)}." if unused else ""
    )


def is_told_by(mapping: FileMapping, sheet: Sheet) -> bool:
    return any(map(sheet.column, (*mapping.fields, *mapping.ignore)))


def suggest_columns(sheets: Sequence[Sheet], plan: Plan) -> tuple[list[Columns], list[str]]:
    """How each sheet would be read without a mapping, for a person to confirm; and warnings."""
    mapping, suggested, warnings = FileMapping(), [], []
    chosen = [(sheet, _columns(sheet, mapping, plan.kind)) for sheet in sheets]
    for sheet, columns in chosen:
        if last := plan.readings.get(_source_of(sheet, columns, chosen) or ""):
            if (old_id := last["columns"]["id"]) and not sheet.column(old_id):
                warnings.append(
                    f'{sheet} has no column "{old_id}", which was the id of its records last time. '
                    "Choose the column that holds those ids; or, if these are other records, another source."
                )
            else:
                columns = _as_last_read(sheet, columns, mapping, last)
        suggested.append(columns)
    return suggested, warnings


def _source_of(sheet: Sheet, columns: Columns, chosen: Sequence[tuple[Sheet, Columns]]) -> str | None:
    """None for a sheet without a meaning, in a workbook that has better ones."""
    siblings = [(other, its) for other, its in chosen if other.path == sheet.path and its.fields]
    if siblings and not columns.fields:
        return None
    # The first sheet goes by the file's name, so that adding another renames nothing.
    is_first = not siblings or sheet is siblings[0][0] or _is_one_source(siblings)
    return sheet.source if is_first else f"{sheet.source}.{sheet.name}"


def reading_of(table: InputTable, last: dict[str, Any] | None, *, is_told: bool) -> dict[str, Any]:
    is_told = is_told or bool(
        last and last["is_told"] and last["columns"]["fields"].keys() >= table.columns.fields.keys()
    )
    return {
        "columns": table.columns.model_dump(mode="json"),
        "is_told": is_told,
        "id_fields": list(table.id_fields),
    }


def _columns(sheet: Sheet, mapping: FileMapping, kind: str) -> Columns:
    """The mapping has the last word on its columns, and on its meanings."""
    told = present_columns(sheet, mapping)
    # Whoever lists a file's fields may have left a column out on purpose.
    infers = not told.fields if mapping.infer is None else mapping.infer
    rows = sheet.rows.drop({column for name in mapping.ignore if (column := sheet.column(name))})
    taken = {*told.fields, *told.references, *(link.column for link in told.links.values())}
    guessed = {
        column: meaning
        for column, meaning in (infer_fields(rows, kind) if infers else {}).items()
        if not told.fields or (column not in taken and meaning not in told.fields.values())
    }
    columns = told.model_copy(update={"fields": told.fields | guessed})
    own_id = columns.id or infer_id(rows, columns)
    source = columns.source if mapping.source or told.fields else infer_source(rows, own_id)
    return columns.model_copy(update={"id": own_id, "source": source})


def present_columns(sheet: Sheet, told: Columns) -> Columns:
    """Those of the columns that the sheet has, as it spells them."""

    def found(by_column: dict[str, Any]) -> dict[str, Any]:
        return {column: value for name, value in by_column.items() if (column := sheet.column(name))}

    links = {
        name: link.model_copy(update={"column": sheet.column(link.column)})
        for name, link in told.links.items()
    }
    return Columns(
        id=sheet.column(told.id),
        source=sheet.column(told.source),
        updated_at=sheet.column(told.updated_at),
        fields=found(told.fields),
        references=found(told.references),
        links={name: link for name, link in links.items() if link.column},
        date_order=told.date_order,
    )


def _as_last_read(sheet: Sheet, columns: Columns, mapping: FileMapping, last: dict[str, Any]) -> Columns:
    """What this call's mapping leaves open stays as it was. Above all the id, on which every mdm_id hangs."""
    before = Columns.model_validate(last["columns"])
    still = present_columns(sheet, before)
    told = present_columns(sheet, mapping)
    is_whole = len(still.fields) == len(before.fields)
    if last["is_told"] and mapping.infer is None and is_whole and not told.fields:
        ignored = set(map(sheet.column, mapping.ignore))
        kept = {column: meaning for column, meaning in still.fields.items() if column not in ignored}
        said = still.model_dump() | told.model_dump(exclude_defaults=True)
        columns = Columns.model_validate(said | {"fields": kept})
    if not mapping.source and still.source:
        columns = columns.model_copy(update={"source": still.source})
    if sheet.column(mapping.id):
        return columns
    if before.id and not still.id:
        raise InputError(
            f'{sheet} has no column "{before.id}", which was the id of its records last time. '
            "Name the column that holds those ids with `id` in a mapping; "
            "or, if these are other records, pass NEW_SOURCE=FILE."
        )
    return columns.model_copy(update={"id": still.id})


def _is_one_source(sheets: list[tuple[Sheet, Columns]]) -> bool:
    """Sheets continue one list if they have the same columns and no id twice."""
    if len({frozenset(columns.renames) for _, columns in sheets}) > 1:
        return False
    ids = [
        sheet.rows[columns.id].drop_nulls().unique()
        for sheet, columns in sheets
        if columns.id and not columns.source
    ]
    return len(ids) < 2 or not pl.concat(ids).is_duplicated().any()


def _absent_columns(sheets: Sequence[Sheet], mapping: FileMapping, document: Document) -> list[str]:
    """A mapping may serve files that this call leaves out, so only a likely misspelling is an error."""
    named = [*mapping.columns_read, *mapping.ignore]
    used = {sheet.column(name) for sheet in sheets for name in named}
    unused = {_squeezed(c): c for sheet in sheets for c in sheet.rows.columns if c not in used}
    mistakes, warnings = [], []
    for name in named:
        if any(sheet.column(name) for sheet in sheets):
            continue
        setting = ("ignore",) if name in mapping.ignore else mapping.setting_of(name)
        absent = f'{document.where(*setting)}: no file has a column "{name}".'
        if near := get_close_matches(_squeezed(name), unused, n=1, cutoff=0.8):
            mistakes.append(f'{absent} Did you mean "{unused[near[0]]}"?')
        else:
            warnings.append(absent)
    if mistakes:
        raise InputError("\n".join(mistakes))
    return warnings


def read_mapping_tables(plan: Plan) -> list[tuple[MappingTable, pl.DataFrame]]:
    return [(listed, _read_mapping_table(listed)) for listed in plan.rules.mapping_tables]


def _read_mapping_table(listed: MappingTable) -> pl.DataFrame:
    sheet = read_files([listed.table])[0]
    for name in listed.columns:
        if not sheet.column(name):
            raise InputError(f'{sheet} has no column "{name}". {did_you_mean(name, sheet.rows.columns)}')
    return pl.DataFrame([sheet.rows[sheet.column(name) or name].alias(name) for name in listed.columns])
