"""Which records describe the same thing: exact rules, then Splink, then clustering."""

from metadata_assets.mastering.matching.cleaning.text import is_placeholder
from metadata_assets.mastering.matching.engine import match_records
from metadata_assets.mastering.matching.explanation import (
    Explanation,
    FieldEvidence,
    explain_pairs,
    weigh_pairs,
)
from metadata_assets.mastering.matching.results import MatchResult
from metadata_assets.mastering.matching.settings import MatchSettings

__all__ = [
    "Explanation",
    "FieldEvidence",
    "MatchResult",
    "MatchSettings",
    "explain_pairs",
    "is_placeholder",
    "match_records",
    "weigh_pairs",
]
