"""Plain conflicts: differences that stop an automatic merge, however much else agrees.

A probability cannot keep twins or sister companies apart, because all they share outweighs one name. Yet in
some data a wholly different given name is just one more error. So the data's habits are learnt first.
"""

from collections.abc import Collection, Sequence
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
_SAME_NAME = ("same", "same in many places", "typo")


@dataclass(frozen=True)
class Conflict:
    reason: str
    holds: pl.Expr
    refuted: pl.Expr
    """The pair agrees on this very point. Between clusters, such pairs outvote those in conflict."""
    doubts_mapping: bool = False
    """Whether it stands even against the user's own word that the two records are one."""


@dataclass(frozen=True)
class _Trait:
    """Something that members of one household do not share."""

    same: pl.Expr
    slipped: pl.Expr
    differs: pl.Expr


def learn_habits(scored: pl.DataFrame, kind: str, rows: int) -> list[str]:
    """The names of the ways in which this data departs from what a conflict presumes."""
    levels = PairLevels(scored)
    found = _person_habits(scored, levels, rows) if kind == "person" else _organisation_habits(scored, levels)
    return sorted(habit for habit, is_shown in found.items() if is_shown)


def plain_conflicts(
    levels: PairLevels, kind: str, habits: Collection[str], is_declared: pl.Expr
) -> list[Conflict]:
    """`is_declared` marks the pairs that one of the user's own rules or mappings joins."""
    if kind == "person":
        return _person_conflicts(levels, habits, is_declared)
    return _organisation_conflicts(levels, kind, habits, is_declared)


class _PersonSigns:
    def __init__(self, levels: PairLevels, *, has_few_names: bool, has_ids_in_sequence: bool) -> None:
        at = levels.at
        self.unlike_given = at("given_name", "another name", "differs")
        self.same_id, self.near_id = at("national_id", "same"), at("national_id", "typo", "two typos")
        self.ids_agree = (
            self.same_id
            | at("tax_id", "same")
            | at("code", "same")
            | self.near_id & (not has_ids_in_sequence)
        )
        self.ids_differ = (
            at("national_id", "differs") | at("tax_id", "differs") | self.near_id
        ) & ~self.ids_agree
        self.given = _Trait(
            same=at("given_name", "same"),
            slipped=at("given_name", "nickname", "typo", "elsewhere in the name", "loosely alike"),
            differs=self.unlike_given if has_few_names else at("given_name", "another name"),
        )
        self.birth = _Trait(
            same=at("birth_date", "same"),
            slipped=at("birth_date", "typo", "close", "two typos"),
            differs=at("birth_date", "differs", "a generation apart"),
        )
        self.own_ids = _Trait(
            self.ids_agree | at("email", "same"),
            at("email", "typo"),
            self.ids_differ | at("email", "differs"),
        )
        self.same_home = at("address", "same") | at("postcode", "same", "implied") | at("phone", "same")


def _person_habits(scored: pl.DataFrame, levels: PairLevels, rows: int) -> dict[str, bool]:
    at = levels.at
    has_few_names = rows < _ROWS_TO_KNOW_REAL_NAMES
    signs = _PersonSigns(levels, has_few_names=has_few_names, has_ids_in_sequence=False)
    # Where a family's ids are issued in sequence, a near miss is a relative and not a typo.
    other_person = signs.unlike_given | at("birth_date", "a generation apart")
    families = scored.filter(at("family_name", "same"))
    is_sequential = _has_excess(families, other_person, signs.near_id, signs.same_id)
    signs = _PersonSigns(levels, has_few_names=has_few_names, has_ids_in_sequence=is_sequential)
    given, birth, own_ids = signs.given, signs.birth, signs.own_ids
    housemates = scored.filter(at("family_name", "same") & signs.same_home | own_ids.same)
    proven = scored.filter(signs.same_id)
    namesakes = housemates.filter(
        given.same, birth.same, levels.known("national_id") | levels.known("tax_id")
    )
    given_is_unreliable = _is_common(proven, given.differs & ~birth.differs)
    birth_is_unreliable = _is_common(proven, birth.differs & ~given.differs)
    return {
        "few names": has_few_names,
        "ids in sequence": is_sequential,
        "noisy given names": _is_noise(housemates, given, [birth, own_ids]),
        "noisy birth dates": _is_noise(housemates, birth, [given, own_ids]),
        "wrong given names": given_is_unreliable,
        "wrong birth dates": birth_is_unreliable,
        "independent errors": given_is_unreliable
        and birth_is_unreliable
        and _is_coincidence(proven, given.differs, birth.differs),
        "wrong ids": _is_common(namesakes, signs.ids_differ),
    }


def _person_conflicts(levels: PairLevels, habits: Collection[str], is_declared: pl.Expr) -> list[Conflict]:
    at = levels.at
    signs = _PersonSigns(
        levels, has_few_names="few names" in habits, has_ids_in_sequence="ids in sequence" in habits
    )
    given, birth, own_ids, same_id = signs.given, signs.birth, signs.own_ids, signs.same_id
    ids_agree, ids_differ, unlike_given = signs.ids_agree, signs.ids_differ, signs.unlike_given
    is_exact = pl.any_horizontal(is_declared, *(at(meaning, "same") for meaning in (*ID_MEANINGS, "email")))

    # Daniel and Daniela.
    similar_names = at("given_name", "similar name") & ~is_exact
    given_conflict, birth_conflict = unlike_given, birth.differs
    # Namesakes at one address, with nothing personal to show that one of them changed name.
    family_conflict = at("family_name", "differs") & ~(
        birth.same | birth.slipped | own_ids.same | own_ids.slipped | is_declared
    )
    if "noisy given names" in habits:
        family_conflict = pl.lit(False)
        similar_names &= own_ids.differs
        given_conflict = given.differs & (birth.differs | ids_differ | at("email", "same", "differs"))
    if "noisy birth dates" in habits:
        birth_conflict &= given.differs | ids_differ | at("birth_date", "a generation apart")
    both_differ = given.differs & birth.differs
    if "independent errors" in habits:
        both_differ &= ~signs.same_home
    if "wrong given names" in habits:
        given_conflict &= ~ids_agree | both_differ
    if "wrong birth dates" in habits:
        birth_conflict &= ~ids_agree | both_differ

    no_name_agrees = at("family_name", "differs") & (unlike_given | ~levels.known("given_name"))
    is_vouched_for = birth.same & (ids_agree | ~unlike_given)
    family_conflict |= is_exact & no_name_agrees & ~given_conflict & ~is_vouched_for
    personal = [
        ("given names differ", given_conflict | similar_names, at("given_name", "same", "typo") | same_id),
        ("birth dates differ", birth_conflict, at("birth_date", "same", "typo") | same_id),
        ("names differ", family_conflict, at("family_name", "same", "typo") | birth.same & same_id),
        ("generations differ", at("generation", "differs"), at("generation", "same")),
    ]
    return [
        *(Conflict(*conflict, doubts_mapping=True) for conflict in personal),
        Conflict("ids differ", ids_differ & ("wrong ids" not in habits), ids_agree),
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


def _organisation_habits(scored: pl.DataFrame, levels: PairLevels) -> dict[str, bool]:
    namesakes = scored.filter(levels.at("org_name", *_SAME_NAME))
    ids = [*levels.named("tax_id"), *levels.named("code")]
    return {f"own {name}": not _is_shared_by_sources(namesakes[name]) for name in ids}


def _organisation_conflicts(
    levels: PairLevels, kind: str, habits: Collection[str], is_declared: pl.Expr
) -> list[Conflict]:
    at = levels.at
    same_name = at("org_name", *_SAME_NAME)
    same_code, same_tax_id = at("code", "same"), at("tax_id", "same")

    def shared_id_differs(meaning: str) -> pl.Expr:
        differs = (at(name, "differs") for name in levels.named(meaning) if f"own {name}" not in habits)
        return pl.any_horizontal(pl.lit(False), *differs) & ~at(meaning, "same")

    # A company's units and sites all carry its tax id, so it settles a doubt only between vendors.
    same_company = same_tax_id if kind == "vendor" else pl.lit(False)
    unrelated = at("org_name", "differs")
    related = at("org_name", "common words", "sibling") & ~same_code & ~same_company & ~is_declared
    names_differ = unrelated | related
    conflicts = []
    if kind == "location":
        # One site goes by many names, whereas one building holds many companies.
        is_exact = same_code | same_tax_id | at("email", "same") | is_declared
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
