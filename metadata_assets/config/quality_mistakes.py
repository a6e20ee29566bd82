"""Which settings go with which kind of quality rule, and the mistakes that can be made between them."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from decimal import Decimal

from metadata_assets.config.bounds import comparison
from metadata_assets.config.model import HUB
from metadata_assets.config.patterns import portable
from metadata_assets.config.quality import CodeSetSettings, Rule
from metadata_assets.errors import did_you_mean

Mistakes = Iterator[tuple[str, str]]
"""Each is a setting, and what is wrong with it."""

_ALWAYS = ("kind", "table", "severity", "owner", "description")
_COLUMN = ("column", "tag", "term", "exclude")
_ALLOWANCE = ("max_failed_rows", "max_failed_share")
_ROWS = (*_COLUMN, "columns", "quarantine", *_ALLOWANCE)
_BOUNDS = ("min", "max", "above", "below")
_SETTINGS = {
    "not_null": _ROWS,
    "unique": _ROWS,
    "range": (*_ROWS, *_BOUNDS),
    "pattern": (*_ROWS, "pattern"),
    "code_set": (*_ROWS, "code_set", "version", "values"),
    "foreign_key": (*_ROWS, "references", "referenced_columns"),
    "row_count_change": ("max_drop_share", "max_growth_share", *_BOUNDS),
    "freshness": (*_COLUMN, "max_age_hours"),
    "sql": ("query", "condition", "quarantine", *_ALLOWANCE, *_BOUNDS),
    "reconciliation": ("against", "totals", "compare_counts", "tolerance", "tolerance_share"),
}
_NEEDS_ONE_OF = {
    "range": _BOUNDS,
    "pattern": ("pattern",),
    "code_set": ("code_set", "values"),
    "foreign_key": ("references",),
    "row_count_change": _SETTINGS["row_count_change"],
    "freshness": ("max_age_hours",),
    "sql": ("query", "condition"),
    "reconciliation": ("against",),
}
_NOT_TOGETHER = (
    ("table", "tag", "term"),
    ("column", "columns", "tag", "term"),
    ("table", "exclude"),
    ("code_set", "values"),
    ("version", "values"),
    ("query", "condition"),
    ("query", "quarantine"),
    ("min", "above"),
    ("max", "below"),
    *(("condition", side) for side in _BOUNDS),
)


def rule_mistakes(rule: Rule, code_sets: Collection[str] = ()) -> Mistakes:
    given = rule.model_dump(exclude_defaults=True).keys()
    if misplaced := given - {*_ALWAYS, *_SETTINGS[rule.kind]}:
        takes = ", ".join(_SETTINGS[rule.kind])
        yield from ((name, f"does not apply to {rule.kind}, which takes: {takes}.") for name in misplaced)
        return
    if (needed := _NEEDS_ONE_OF.get(rule.kind)) and given.isdisjoint(needed):
        yield "kind", f"{rule.kind} needs {' or '.join(needed)}. Add it."
    for names in _NOT_TOGETHER:
        if len(both := [name for name in names if name in given]) > 1:
            yield both[1], f"does not go with {both[0]}. Keep one."
    if given.isdisjoint(("table", "tag", "term")):
        yield "kind", "say what it checks, as in `table: crm.contacts`, or give a tag or a term."
    elif rule.table and "columns" in _SETTINGS[rule.kind] and not rule.named_columns:
        yield "kind", f"{rule.kind} needs a column, as in `column: email`."
    if rule.referenced_columns and len(rule.referenced_columns) != (len(rule.columns) or 1):
        yield "referenced_columns", "needs one column for each that refers to it."
    if not rule.compare_counts and not rule.totals:
        yield "compare_counts", "leaves nothing to compare. Add totals, as in `totals: {amount: amount}`."
    if rule.code_set and rule.code_set not in code_sets:
        yield "code_set", f'there is no code set "{rule.code_set}". {did_you_mean(rule.code_set, code_sets)}'
    if rule.query and rule.bounds and not given.isdisjoint(_ALLOWANCE):
        yield "query", "with bounds it gives one number, so no failed rows can be allowed. Keep one."
    yield from _bound_mistakes(rule)
    try:
        portable(rule.pattern or "")
    except ValueError as error:
        yield "pattern", f"cannot be used: {error}."


def order_mistakes(rule: Rule, built: Collection[str]) -> Mistakes:
    """A rule runs when its own table is ready. `built` names the sources whose tables Assay builds."""
    own, other = ((name or "").partition(".")[0] for name in (rule.table, rule.other_table))
    if other in built and (own not in built or (other == HUB != own)):
        cure = "Swap the two tables." if rule.against else "Refer to a table of a source."
        setting = "against" if rule.against else "references"
        yield setting, f"{rule.other_table} is built only after this rule has run. {cure}"


def _bound_mistakes(rule: Rule) -> Mistakes:
    now, bounds = datetime.now(UTC), {}
    for side, text in rule.bounds.items():
        found = comparison(side, text, now)
        if found and (rule.kind == "range" or isinstance(found[1], Decimal)):
            bounds[side] = found[1]
        else:
            times = ", a date such as 2026-01-31, a time, now or today" if rule.kind == "range" else ""
            yield side, f"should be a number{times}."
    low, high = bounds.get("min", bounds.get("above")), bounds.get("max", bounds.get("below"))
    if low is None or high is None:
        return
    upper = "max" if "max" in bounds else "below"
    if type(low) is not type(high):
        yield upper, "one bound is a number and the other a time. Make them alike."
    elif low > high:  # type: ignore[operator]  # They are of one type.
        yield upper, "is less than the lower bound, so nothing could pass."


def code_set_mistakes(code_set: CodeSetSettings, sources: Collection[str]) -> Mistakes:
    if bool(code_set.codes) == bool(code_set.file):
        yield "codes", "give exactly one of codes and file."
    for name, mapping in code_set.mappings.items():
        if (source := name.partition(".")[0]) not in sources:
            yield "mappings", f'there is no source "{source}". {did_you_mean(source, sources)}'
        for code in sorted(set(mapping.values()) - code_set.codes.keys()) if code_set.codes else ():
            yield (
                "mappings",
                f'{name} maps to "{code}", which is no code. {did_you_mean(code, code_set.codes)}',
            )
