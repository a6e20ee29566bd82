"""What `assay.yaml` may say about freshness and the review of models."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from metadata_assets.config.section import Days, Hours, Section, Text, mistake

RiskTier = Literal["high", "medium", "low"]


class FreshnessTerms(Section):
    """How fresh a source or a table must be."""

    max_age_hours: Hours | None = None
    warn_age_hours: Hours | None = None
    objective: Annotated[float, Field(gt=0, le=1)] = 0.99
    loaded_at_column: Text | None = None

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.max_age_hours is None:
            if given := sorted(
                self.model_fields_set & FreshnessTerms.model_fields.keys() - {"max_age_hours"}
            ):
                raise mistake(f"{given[0]} needs max_age_hours. Add it, as in `max_age_hours: 26`")
        elif (self.warn_age_hours or 0) > self.max_age_hours:
            raise mistake("warn_age_hours is above max_age_hours. Lower it")
        return self


class ReviewDays(Section):
    """How long a model's review holds, by risk tier."""

    high: Days = 180
    medium: Days = 365
    low: Days = 730


class ReliabilitySettings(Section):
    budget_days: Annotated[int, Field(ge=1, le=3660)] = 30
    review_days: ReviewDays = ReviewDays()
