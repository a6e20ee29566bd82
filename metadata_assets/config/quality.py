"""The `quality` section of `assay.yaml`."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from metadata_assets.config.section import Hours, Section, Text

RuleKind = Literal[
    "not_null",
    "unique",
    "range",
    "pattern",
    "code_set",
    "foreign_key",
    "row_count_change",
    "freshness",
    "sql",
    "reconciliation",
]
_Amount = Annotated[Decimal, Field(ge=0, allow_inf_nan=False)]
_Share = Annotated[Decimal, Field(ge=0, le=1)]


class Rule(Section):
    """One shape for all kinds. `quality_mistakes` knows which settings go with which."""

    kind: RuleKind
    table: Text | None = None
    column: Text | None = None
    columns: tuple[Text, ...] = ()
    tag: Text | None = None
    term: Text | None = None
    exclude: tuple[Text, ...] = ()

    severity: Literal["warn", "block"] = "warn"
    owner: Text | None = None
    description: str | None = None
    quarantine: bool = True
    max_failed_rows: Annotated[int, Field(ge=0)] | None = None
    max_failed_share: _Share | None = None

    min: Text | None = None
    max: Text | None = None
    above: Text | None = None
    below: Text | None = None
    pattern: Text | None = None
    code_set: Text | None = None
    version: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    values: tuple[str, ...] = ()
    references: Text | None = None
    referenced_columns: tuple[Text, ...] = ()
    max_drop_share: _Share | None = None
    max_growth_share: _Amount | None = None
    max_age_hours: Hours | None = None
    query: Text | None = None
    condition: Text | None = None
    against: Text | None = None
    totals: dict[Text, Text] = {}
    compare_counts: bool = True
    tolerance: _Amount = Decimal(0)
    tolerance_share: _Share = Decimal(0)

    @property
    def named_columns(self) -> tuple[str, ...]:
        return (self.column,) if self.column else self.columns

    @property
    def bounds(self) -> dict[str, str]:
        given = {"min": self.min, "max": self.max, "above": self.above, "below": self.below}
        return {side: bound for side, bound in given.items() if bound is not None}

    @property
    def is_row_rule(self) -> bool:
        """Whether it passes or fails each row, and so takes part in the table's scan."""
        return self.kind not in ("row_count_change", "freshness", "reconciliation") and not self.query

    @property
    def other_table(self) -> str | None:
        return self.references or self.against


class CodeSetSettings(Section):
    codes: dict[Text, str | None] = {}
    """Each with its label. A plain list is read as codes without labels."""
    file: Text | None = None
    mappings: dict[Text, dict[Text, Text]] = {}
    """By source or table, its own codes and the code that each stands for."""
    owner: Text | None = None
    description: str | None = None


class QualitySettings(Section):
    rules: dict[str, Rule] = {}
    code_sets: dict[str, CodeSetSettings] = {}
    timeout_seconds: Annotated[float, Field(gt=0, le=1_000_000)] = 3600
