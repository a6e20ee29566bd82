"""What a run adds to the match log: automatic decisions that changed, and stewards' that are new."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import polars as pl

from metadata_assets.mastering.decisions import Decision
from metadata_assets.store.ledger import POLICY

_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("left_key", "right_key"), pl.String),
    "score": pl.Float64,
    **dict.fromkeys(("method", "decision", "reason"), pl.String),
    "decided_at": pl.Datetime("us", "UTC"),
    "decided_by": pl.String,
}
_IS_MANUAL = pl.col("method") == "manual"
_OUTCOMES = {"link": (1.0, "merge"), "separate": (0.0, "reject"), "override": (None, "override")}


def new_entries(
    log: pl.DataFrame | None, pairs: pl.DataFrame, made: Sequence[Decision], at: datetime
) -> pl.DataFrame:
    automatic = pairs.filter(~_IS_MANUAL).with_columns(pl.col("score").round(3))
    manual = pl.DataFrame([row for decision in made for row in _rows(decision)], _SCHEMA, orient="row")
    if log is not None:
        # A score moves a little whenever records are added, which is no new decision.
        outcome = pl.struct("left_key", "right_key", "method", "decision").hash()
        earlier = log.filter(~_IS_MANUAL).select(
            "decided_at", pair=pl.struct("left_key", "right_key").hash(), outcome=outcome
        )
        latest = earlier.sort("decided_at").unique("pair", keep="last")["outcome"]
        automatic = automatic.filter(~outcome.is_in(latest.implode()))
        manual = manual.join(log.filter(_IS_MANUAL), on=["decision", "reason"], how="anti")
    stamped = automatic.with_columns(decided_at=pl.lit(at), decided_by=pl.lit(POLICY))
    return pl.concat([stamped.select(list(_SCHEMA)), manual])


def _rows(decision: Decision) -> list[tuple[object, ...]]:
    score, outcome = _OUTCOMES[decision.kind]
    subject: tuple[str | None, ...]
    if decision.kind == "override":
        subject, reason = (decision.details["mdm_id"], None), f"{decision.label}: {decision.details['field']}"
    else:
        subject, reason = tuple(sorted(decision.pair)), decision.label
    rows: list[tuple[object, ...]] = [
        (*subject, score, "manual", outcome, reason, decision.decided_at, decision.actor)
    ]
    if decision.undone_at:
        rows.append((*subject, None, "manual", "undo", reason, decision.undone_at, decision.undone_by))
    return rows
