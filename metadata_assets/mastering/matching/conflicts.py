"""Plain conflicts: differences that stop an automatic merge, however much else agrees.

A probability cannot keep twins or sister companies apart, because all they share outweighs one name. Yet in
some data a wholly different given name is just one more error. So each run first asks which it is looking at.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from metadata_assets.mastering.matching.features import ID_MEANINGS
from metadata_assets.mastering.matching.levels import PairLevels
from metadata_assets.mastering.matching.model import Model

# With fewer records than this, a name that only one family uses may still be a real name.
_ROWS_TO_KNOW_REAL_NAMES = 500
# Above this share of disagreement among matches, the sources use different ids, and a difference says little.
_UNRELIABLE_ID_SHARE = 0.2
_FEWEST_PAIRS_TO_SHOW_NOISE = 20
_LEAST_NOISE_SHARE = 0.01
_LEAST_SLIP_SHARE = 0.15
_MOST_EXCESS_DIFFERENCE = 0.15


@dataclass(frozen=True)
class Conflict:
    reason: str
    holds: pl.Expr
    refuted: pl.Expr
    """The pair agrees on this very point. Between clusters, such pairs outvote those in conflict."""


@dataclass(frozen=True)
class _Trait:
    """Something that members of one household do not share."""

    same: pl.Expr
    slipped: pl.Expr
    differs: pl.Expr


def plain_conflicts(scored: pl.DataFrame, kind: str, model: Model, rows: int) -> list[Conflict]:
    levels = PairLevels([name for name in model.m if name in scored.columns])
    if kind == "person":
        return _person_conflicts(scored, levels, rows)
    return _organisation_conflicts(levels, kind, model)


def _person_conflicts(scored: pl.DataFrame, levels: PairLevels, rows: int) -> list[Conflict]:
    at = levels.at
    ids_agree = at("national_id", "same", "typo") | at("tax_id", "same") | at("code", "same")
    ids_differ = (at("national_id", "differs") | at("tax_id", "differs")) & ~ids_agree
    unlike_given = at("given_name", "another name", "differs")
    given = _Trait(
        same=at("given_name", "same"),
        slipped=at("given_name", "nickname", "typo", "elsewhere in the name", "loosely alike"),
        differs=unlike_given if rows < _ROWS_TO_KNOW_REAL_NAMES else at("given_name", "another name"),
    )
    birth = _Trait(
        same=at("birth_date", "same"),
        slipped=at("birth_date", "typo", "close", "two typos"),
        differs=at("birth_date", "differs", "a generation apart"),
    )
    own_ids = _Trait(ids_agree | at("email", "same"), at("email", "typo"), ids_differ | at("email", "differs"))
    same_home = at("address", "same") | at("postcode", "same", "implied") | at("phone", "same")
    housemates = scored.filter((at("family_name", "same") & same_home) | at("email", "same") | ids_agree)
    proven = scored.filter(at("national_id", "same"))

    given_conflict, birth_conflict = unlike_given, birth.differs
    if _is_noise(housemates, given, [birth, own_ids]):
        given_conflict = given.differs & (birth.differs | ids_differ | at("email", "same", "differs"))
    if _is_noise(housemates, birth, [given, own_ids]):
        birth_conflict &= given.differs | ids_differ | at("birth_date", "a generation apart")
    if _is_common(proven, given.differs & ~birth.differs):
        given_conflict &= ~ids_agree | birth.differs
    if _is_common(proven, birth.differs & ~given.differs):
        birth_conflict &= ~ids_agree | given.differs

    # Daniel and Daniela, or twins whose ids were issued in sequence.
    similar_names = at("given_name", "similar name") & ~at("national_id", "same")
    similar_names &= ids_differ | at("national_id", "typo") | at("email", "differs", "alike")
    is_exact = pl.any_horizontal(at(meaning, "same") for meaning in (*ID_MEANINGS, "email"))
    no_name_agrees = at("family_name", "differs") & (unlike_given | ~levels.known("given_name"))
    return [
        Conflict("given names differ", given_conflict | similar_names, at("given_name", "same", "typo")),
        Conflict("birth dates differ", birth_conflict, at("birth_date", "same", "typo")),
        Conflict("names differ", is_exact & no_name_agrees & ~birth.same, at("family_name", "same", "typo")),
        Conflict("generations differ", at("generation", "differs"), at("generation", "same")),
    ]


def _is_common(pairs: pl.DataFrame, condition: pl.Expr) -> bool:
    return pairs.filter(condition).height >= max(_FEWEST_PAIRS_TO_SHOW_NOISE, _LEAST_NOISE_SHARE * pairs.height)


def _is_noise(housemates: pl.DataFrame, trait: _Trait, witnesses: Sequence[_Trait]) -> bool:
    """Whether housemates who differ in this trait are, as a rule, one person badly recorded.

    Errors come with many smaller slips in the same field, and leave the other traits alone. Relatives who
    differ in one trait mostly differ in another.
    """
    slips, differences = housemates.filter(trait.slipped).height, housemates.filter(trait.differs).height
    if slips < max(differences, _LEAST_SLIP_SHARE * housemates.height):
        return False
    witnessed = housemates.filter(pl.any_horizontal(w.same | w.slipped | w.differs for w in witnesses))
    if witnessed.filter(trait.slipped | trait.differs).height < _FEWEST_PAIRS_TO_SHOW_NOISE:
        return False
    another_differs = pl.any_horizontal(witness.differs for witness in witnesses)

    def share(condition: pl.Expr) -> float:
        pairs = witnessed.filter(condition)
        return pairs.filter(another_differs).height / max(pairs.height, 1)

    return share(trait.differs) - share(trait.same) < _MOST_EXCESS_DIFFERENCE


def _organisation_conflicts(levels: PairLevels, kind: str, model: Model) -> list[Conflict]:
    at = levels.at

    def reliable_id_differs(meaning: str) -> pl.Expr:
        reliable = [name for name in levels.named(meaning) if model.m[name]["differs"] < _UNRELIABLE_ID_SHARE]
        return PairLevels(reliable).at(meaning, "differs") & ~at(meaning, "same")

    same_code, same_tax_id = at("code", "same"), at("tax_id", "same")
    same_name = at("org_name", "same", "typo")
    # A company's units and sites all carry its tax id, so it settles a doubt only between vendors.
    same_company = same_tax_id if kind == "vendor" else pl.lit(False)
    # One site goes by many names, but one building holds many companies.
    if kind == "location":
        names_differ = at("org_name", "differs") & (same_code | same_tax_id | at("email", "same"))
    else:
        names_differ = at("org_name", "differs") | (at("org_name", "common words", "sibling") & ~same_code & ~same_company)
    conflicts = [
        Conflict("names differ", names_differ, ~at("org_name", "differs", "common words", "sibling") & levels.known("org_name")),
        Conflict("names differ in a number or direction", at("org_name", "another of a series"), same_name),
        Conflict("tax ids differ", reliable_id_differs("tax_id"), same_tax_id),
        Conflict("codes differ", reliable_id_differs("code") & ~same_company, same_code),
    ]
    if kind == "location":
        is_far = at("distance", "far") & ~same_code & ~at("address", "same")
        conflicts.append(Conflict("far apart", is_far, levels.known("distance") & ~at("distance", "far")))
    return conflicts
