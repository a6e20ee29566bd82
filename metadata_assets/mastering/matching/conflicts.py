"""Plain conflicts: differences that stop an automatic merge, however much else agrees.

A probability cannot keep twins or sister companies apart, because all they share outweighs one name. Yet in
some data a wholly different given name is just one more error. So each run first asks which it is looking at.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from metadata_assets.mastering.matching.features import ID_MEANINGS
from metadata_assets.mastering.matching.levels import PairLevels

# With fewer records than this, a name that only one family uses may still be a real name.
_ROWS_TO_KNOW_REAL_NAMES = 500
_UNRELIABLE_ID_SHARE = 0.8
_FEWEST_PAIRS_TO_SHOW_NOISE = 20
_FEWEST_PAIRS_TO_SHOW_OWN_IDS = 3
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


def plain_conflicts(scored: pl.DataFrame, kind: str, rows: int) -> list[Conflict]:
    levels = PairLevels(scored)
    if kind == "person":
        return _person_conflicts(scored, levels, rows)
    return _organisation_conflicts(scored, levels, kind)


def _person_conflicts(scored: pl.DataFrame, levels: PairLevels, rows: int) -> list[Conflict]:
    at = levels.at
    is_exact = pl.any_horizontal(at(meaning, "same") for meaning in (*ID_MEANINGS, "email"))
    unlike_given = at("given_name", "another name", "differs")
    same_id, near_id = at("national_id", "same"), at("national_id", "typo", "two typos")
    # Where a family's ids are issued in sequence, a near miss is a relative and not a typo.
    other_person = unlike_given | at("birth_date", "a generation apart")
    is_sequential = _has_excess(scored.filter(at("family_name", "same")), other_person, near_id, same_id)
    ids_agree = same_id | at("tax_id", "same") | at("code", "same") | near_id & (not is_sequential)
    ids_differ = (at("national_id", "differs") | at("tax_id", "differs") | near_id) & ~ids_agree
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
    own_ids = _Trait(
        ids_agree | at("email", "same"), at("email", "typo"), ids_differ | at("email", "differs")
    )
    same_home = at("address", "same") | at("postcode", "same", "implied") | at("phone", "same")
    housemates = scored.filter((at("family_name", "same") & same_home) | at("email", "same") | ids_agree)
    proven = scored.filter(same_id)

    # Daniel and Daniela.
    similar_names = at("given_name", "similar name") & ~is_exact
    given_conflict, birth_conflict = unlike_given, birth.differs
    # Namesakes at one address, with nothing personal to show that one of them changed name.
    family_conflict = at("family_name", "differs") & ~(
        birth.same | birth.slipped | own_ids.same | own_ids.slipped
    )
    if _is_noise(housemates, given, [birth, own_ids]):
        family_conflict = pl.lit(False)
        similar_names &= own_ids.differs
        given_conflict = given.differs & (birth.differs | ids_differ | at("email", "same", "differs"))
    if _is_noise(housemates, birth, [given, own_ids]):
        birth_conflict &= given.differs | ids_differ | at("birth_date", "a generation apart")
    given_is_unreliable = _is_common(proven, given.differs & ~birth.differs)
    birth_is_unreliable = _is_common(proven, birth.differs & ~given.differs)
    both_differ = given.differs & birth.differs
    if given_is_unreliable and birth_is_unreliable and _is_coincidence(proven, given.differs, birth.differs):
        both_differ &= ~same_home
    if given_is_unreliable:
        given_conflict &= ~ids_agree | both_differ
    if birth_is_unreliable:
        birth_conflict &= ~ids_agree | both_differ

    no_name_agrees = at("family_name", "differs") & (unlike_given | ~levels.known("given_name"))
    is_vouched_for = birth.same & (ids_agree | ~unlike_given)
    family_conflict |= is_exact & no_name_agrees & ~given_conflict & ~is_vouched_for
    namesakes = housemates.filter(
        given.same, birth.same, levels.known("national_id") | levels.known("tax_id")
    )
    return [
        Conflict(
            "given names differ", given_conflict | similar_names, at("given_name", "same", "typo") | same_id
        ),
        Conflict("birth dates differ", birth_conflict, at("birth_date", "same", "typo") | same_id),
        Conflict("names differ", family_conflict, at("family_name", "same", "typo") | birth.same & same_id),
        Conflict("generations differ", at("generation", "differs"), at("generation", "same")),
        Conflict("ids differ", ids_differ & (not _is_common(namesakes, ids_differ)), ids_agree),
    ]


def _is_common(pairs: pl.DataFrame, condition: pl.Expr) -> bool:
    return pairs.filter(condition).height >= max(
        _FEWEST_PAIRS_TO_SHOW_NOISE, _LEAST_NOISE_SHARE * pairs.height
    )


def _is_coincidence(pairs: pl.DataFrame, one: pl.Expr, other: pl.Expr) -> bool:
    """Whether two errors meet about as often as chance would have it."""
    expected = pairs.filter(one).height * pairs.filter(other).height / pairs.height
    return pairs.filter(one & other).height <= 2 * expected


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
    return not _has_excess(witnessed, another_differs, trait.differs, trait.same)


def _has_excess(pairs: pl.DataFrame, sign: pl.Expr, group: pl.Expr, baseline: pl.Expr) -> bool:
    """Whether `sign` is clearly commoner in one group of pairs than in the baseline."""

    def share(condition: pl.Expr) -> float:
        among = pairs.filter(condition)
        return among.filter(sign).height / max(among.height, 1)

    return share(group) - share(baseline) >= _MOST_EXCESS_DIFFERENCE


def _organisation_conflicts(scored: pl.DataFrame, levels: PairLevels, kind: str) -> list[Conflict]:
    at = levels.at
    same_name = at("org_name", "same", "same in many places", "typo")
    same_code, same_tax_id = at("code", "same"), at("tax_id", "same")

    def shared_id_differs(meaning: str) -> pl.Expr:
        shared = [
            name for name in levels.named(meaning) if _is_shared_by_sources(scored.filter(same_name)[name])
        ]
        return PairLevels(scored.select(shared)).at(meaning, "differs") & ~at(meaning, "same")

    # A company's units and sites all carry its tax id, so it settles a doubt only between vendors.
    same_company = same_tax_id if kind == "vendor" else pl.lit(False)
    unrelated = at("org_name", "differs")
    related = at("org_name", "common words", "sibling") & ~same_code & ~same_company
    names_differ = unrelated | related
    conflicts = []
    if kind == "location":
        # One site goes by many names, whereas one building holds many companies.
        is_exact = same_code | same_tax_id | at("email", "same")
        same_site = at("address", "same", "typo") | at("phone", "same", "same building")
        names_differ &= is_exact | ~same_site
        is_close = at("distance", "same building", "within 50 m", "within 300 m")
        elsewhere = at("distance", "far") | at("address", "differs", "same street") & ~is_close
        conflicts.append(Conflict("places differ", elsewhere & ~same_site & ~same_code, same_site | is_close))
    return [
        Conflict("names differ", names_differ, levels.known("org_name") & ~unrelated & ~related),
        Conflict("names differ in a number or direction", at("org_name", "another of a series"), same_name),
        Conflict("tax ids differ", shared_id_differs("tax_id"), same_tax_id),
        Conflict("codes differ", shared_id_differs("code") & ~same_company, same_code),
        *conflicts,
    ]


def _is_shared_by_sources(levels_of_namesakes: pl.Series) -> bool:
    """False when records of one name hardly ever agree on this id: each source then numbers its own."""
    compared = levels_of_namesakes.drop_nulls()
    return (
        compared.len() < _FEWEST_PAIRS_TO_SHOW_OWN_IDS
        or (compared == "differs").sum() <= _UNRELIABLE_ID_SHARE * compared.len()
    )
