"""How each meaning is compared.

The model adds up evidence as if fields were independent. They are not: an address implies its postcode, and
an e-mail address is often built from a name. Such repeats are echo levels, which add little or nothing.
"""

from metadata_assets.mastering.matching.features import ID_MEANINGS, Features
from metadata_assets.mastering.matching.levels import (
    Comparison,
    Level,
    alike,
    any_of,
    either_way,
    missing,
    only_if,
    same,
    within_edits,
)
from metadata_assets.mastering.matching.size import steady_rows

MACROS = (
    """CREATE MACRO shared_weight(words, weights, others) AS coalesce(list_sum(list_transform(
        words, lambda word, i: CASE WHEN list_contains(others, word) THEN weights[i] END)), 0)""",
    # The weight of the words that the other name lacks even as a typo, an abbreviation or part of a compound.
    """CREATE MACRO own_weight(words, weights, others) AS coalesce(list_sum(list_transform(
        words, lambda word, i: CASE WHEN NOT list_bool_or(list_transform(others, lambda other:
            jaro_winkler_similarity(word, other) >= 0.88 OR contains(word, other) AND length(other) > 2
            OR contains(other, word) AND length(word) > 2)) THEN weights[i] END)), 0)""",
    """CREATE MACRO kilometres(lat1, lon1, lat2, lon2) AS 12742 * asin(least(1, sqrt(
        pow(sin(radians(lat2 - lat1) / 2), 2)
        + cos(radians(lat1)) * cos(radians(lat2)) * pow(sin(radians(lon2 - lon1) / 2), 2))))""",
)

_DISTANCE = "kilometres(latitude_l, longitude_l, latitude_r, longitude_r)"
_SIMILAR_STREET = f"({alike('street', 0.88)} OR {either_way('starts_with(street_{a}, street_{b})')})"
_SAME_BUILDING = f"({same('address')} OR ({same('house_number')} AND {_SIMILAR_STREET}))"


def derive_comparisons(features: Features, kind: str) -> list[Comparison]:
    """A comparison for each feature that the data fills."""
    is_person = kind == "person"
    rows = steady_rows(features.table.height)
    by_feature = {
        "given": _given_name(),
        "family": _family_name(),
        "generation": _category("generation", m=0.99, u=0.5),
        "org": _employer() if is_person and features.has("family") else _organisation_name(kind, rows),
        "birth_date": _birth_date(),
        "email": _email(_any_same(features, "email")),
        "phone": _phone(_any_same(features, "phone"), features.has("address")),
        "address": _address(is_person),
        "latitude": _distance(features.has("address")),
    }
    comparisons = [comparison for feature, comparison in by_feature.items() if features.has(feature)]
    comparisons += _areas(features)
    comparisons += [
        _identifier(name, meaning) for meaning in ID_MEANINGS for name in features.numbered(meaning)
    ]
    comparisons += [_text(name) for name in features.numbered("text")]
    return comparisons


def _given_name() -> Comparison:
    is_initial = either_way("length(given_{a}) = 1 AND starts_with(given_{b}, given_{a})")
    is_short_form = either_way(
        "length(given_{a}) BETWEEN 3 AND length(given_{b}) - 2 AND starts_with(given_{b}, given_{a})"
    )
    is_elsewhere = either_way(
        "contains(name_words_{a}, ' ' || given_{b} || ' ')"
        " OR jaro_winkler_similarity(given_{a}, family_{b}) >= 0.92"
    )
    is_loosely_alike = any_of(
        [
            alike("given", 0.75),
            same("given_sound"),
            f"least(length(given_l), length(given_r)) > 3 AND {within_edits('given', 2)}",
        ]
    )
    is_close = f"({alike('given', 0.88)} OR {within_edits('given', 1)})"
    both_real = "given_is_real_l AND given_is_real_r"
    is_nickname = any_of(
        [
            "list_has_any(given_roots_l, given_roots_r)",
            same("given_spelling"),
            f"{is_short_form} AND NOT ({both_real})",
        ]
    )
    return Comparison(
        "given_name",
        missing("given"),
        (
            Level("same", same("given"), 0.76, 0.005, frequency_of="given"),
            Level("nickname", is_nickname, 0.05, 0.002),
            Level("initial", is_initial, 0.03, 0.003),
            Level("similar name", only_if(both_real, f"{is_close} OR {is_short_form}"), 0.01, 0.002),
            Level("typo", is_close, 0.08, 0.001),
            Level("elsewhere in the name", is_elsewhere, 0.03, 0.002),
            Level("loosely alike", only_if(f"NOT ({both_real})", is_loosely_alike), 0.02, 0.01),
            Level("another name", both_real, 0.005, 0.5),
            Level("differs", "ELSE", 0.015, 0.475),
        ),
    )


def _family_name() -> Comparison:
    is_part = either_way(
        "length(family_{a}) > 2 AND contains(name_words_{b}, ' ' || family_{a} || ' ')"
        " OR jaro_winkler_similarity(given_{a}, family_{b}) >= 0.92"
    )
    return Comparison(
        "family_name",
        missing("family"),
        (
            Level("same", same("family"), 0.8, 0.001, frequency_of="family"),
            Level("typo", f"{alike('family', 0.92)} OR {within_edits('family', 1)}", 0.09, 0.0005),
            Level("elsewhere in the name", is_part, 0.04, 0.001),
            Level("loosely alike", f"{alike('family', 0.82)} OR {same('family_sound')}", 0.03, 0.004),
            Level("differs", "ELSE", 0.04, 0.99),
        ),
    )


def _birth_date() -> Comparison:
    def part(start: int, length: int, side: str) -> str:
        return f"CAST(substr(birth_date_{side}, {start}, {length}) AS INTEGER)"

    years, months, days = (
        f"abs({part(*span, 'l')} - {part(*span, 'r')})" for span in ((1, 4), (5, 2), (7, 2))
    )
    is_swapped = f"{part(5, 2, 'l')} = {part(7, 2, 'r')} AND {part(7, 2, 'l')} = {part(5, 2, 'r')}"
    is_one_edit = "damerau_levenshtein(birth_date_l, birth_date_r) <= 1"
    digits_apart = "hamming(birth_date_l, birth_date_r)"
    is_typo = (
        only_if("left(birth_date_l, 4) = left(birth_date_r, 4)", is_swapped)
        + " OR "
        + only_if(f"{digits_apart} <= 2", is_one_edit)
    )
    only_year_known = either_way("substr(birth_date_{a}, 5) IN ('0101', '0000')")
    return Comparison(
        "birth_date",
        missing("birth_date"),
        (
            Level("same", same("birth_date"), 0.85, 0.0001, frequency_of="birth_date"),
            Level("typo", is_typo, 0.08, 0.002),
            Level(
                "close",
                f"({years} = 0 AND {only_year_known}) OR ({years} <= 1 AND {months} <= 1)"
                f" OR ({years} <= 10 AND {months} <= 1 AND {days} <= 3)",
                0.03,
                0.02,
            ),
            Level(
                "two typos",
                f"{digits_apart} <= 2 AND {months} + {days} > 0",
                0.02,
                0.01,
            ),
            Level("a generation apart", f"{years} >= 14", 0.01, 0.6),
            Level("differs", "ELSE", 0.01, 0.36),
        ),
    )


def _any_same(features: Features, contact: str) -> str:
    pooled = features.pooled(contact)
    return same(contact) if pooled == contact else f"list_has_any({pooled}_l, {pooled}_r)"


def _email(is_same: str) -> Comparison:
    is_close = only_if(alike("email", 0.8), "levenshtein(email_l, email_r) <= 4")
    # Colleagues' addresses differ only in their initials.
    same_start = f"left(email_l, 1) = left(email_r, 1) OR {within_edits('email', 1)}"
    same_mailbox = "split_part(email_l, '@', 1) = split_part(email_r, '@', 1)"
    return Comparison(
        "email",
        missing("email"),
        (
            Level("same", is_same, 0.7, 1e-6),
            Level(
                "typo",
                f"email_is_private_l AND email_is_private_r AND {is_close} AND ({same_start})",
                0.05,
                1e-5,
            ),
            # Namesakes have similar addresses at the large providers.
            Level("alike", f"{same_mailbox} OR {is_close}", 0.05, 0.001, max_bits=2),
            Level("differs", "ELSE", 0.2, 1),
        ),
    )


def _phone(any_same: str, has_address: bool) -> Comparison:
    lacks_area_code = either_way("length(phone_{a}) >= 7 AND ends_with(phone_{b}, phone_{a})")
    is_same = f"({any_same} OR {lacks_area_code})"
    echo = Level("same building", f"{is_same} AND {_SAME_BUILDING}", echoes="same", max_bits=4)
    return Comparison(
        "phone",
        missing("phone"),
        (
            *([echo] if has_address else []),
            Level("same", is_same, 0.7, 1e-5),
            Level("typo", within_edits("phone", 1), 0.04, 0.0002, max_bits=4),
            Level("differs", "ELSE", 0.26, 1),
        ),
    )


def _identifier(name: str, meaning: str) -> Comparison:
    # Codes are issued in sequence, so a near miss is more likely a neighbour than a typo.
    typo = [] if meaning == "code" else [Level("typo", within_edits(name, 1), 0.04, 1e-4)]
    if meaning == "national_id":
        typo.append(Level("two typos", f"length({name}_l) > 6 AND {within_edits(name, 2)}", 0.005, 0.001))
    differs = Level("differs", "ELSE", 0.05 if meaning == "code" else 0.01, 1)
    return Comparison(name, missing(name), (Level("same", same(name), 0.95, 1e-6), *typo, differs))


def _organisation_name(kind: str, rows: int) -> Comparison:
    left = "shared_weight(org_words_l, org_weights_l, org_words_r)"
    right = "shared_weight(org_words_r, org_weights_r, org_words_l)"
    cosine = f"sqrt({left} * {right})"
    is_contained = f"greatest({left}, {right}) >= 0.95"
    most_words = "greatest(len(org_words_l), len(org_words_r))"
    # "Treasury" and "Treasury Operations" are two units, however common the word that tells them apart.
    is_subunit = (
        f"{most_words} <= 4 AND len(org_words_l) <> len(org_words_r) AND {is_contained}"
        " AND org_institution_l IS NULL AND org_institution_r IS NULL"
    )
    one_is_marked = f"(org_markers_l IS NULL) <> (org_markers_r IS NULL) AND {most_words} <= 4"
    markers_differ = f"NOT {either_way('list_has_all(org_markers_{a}, org_markers_{b})')}"

    # "Acme Foods" and "Acme Freight": short names that share much, though each has a word of its own.
    is_sibling = (
        f"CASE WHEN {most_words} <= 5 AND {cosine} >= 0.25 THEN"
        " own_weight(org_words_l, org_weights_l, org_words_r) > 0"
        " AND own_weight(org_words_r, org_weights_r, org_words_l) > 0 ELSE false END"
    )

    def level(label: str, sql: str, m: float, odds: float) -> Level:
        # Names are chosen to be distinct, so a longer list holds no more look-alikes for each record.
        # `odds` is the belief in a match on the name alone.
        return Level(label, sql, m, m / odds / max(rows, 50))

    return Comparison(
        "org_name",
        missing("org"),
        (
            level("same in many places", f"{same('org')} AND org_is_widespread_l", 0.05, 0.5),
            level("same", same("org"), 0.45, 200),
            Level("another of a series", markers_differ, 0.005, 0.01),
            level(
                "first of a series",
                f"CASE WHEN {one_is_marked} THEN {is_contained} ELSE false END",
                0.01,
                0.3,
            ),
            level("acronym", either_way("org_initials_{a} = org_{b}"), 0.02, 4),
            level("typo", f"least(length(org_l), length(org_r)) >= 8 AND {within_edits('org', 1)}", 0.05, 20),
            Level(
                "differs",
                f"NOT list_has_any(org_words_l, org_words_r) AND NOT {alike('org', 0.9)}",
                0.025,
                0.95,
            ),
            level("sibling", is_sibling, 0.02, 0.1),
            *([level("subunit", is_subunit, 0.04, 0.5)] if kind == "org_unit" else []),
            level("nearly all words", f"{cosine} >= 0.85", 0.12, 30),
            level("most words", f"{cosine} >= 0.7", 0.1, 10),
            level("same institution", f"{same('org_institution')} AND {is_contained}", 0.02, 10),
            level("contained", is_contained, 0.06, 1),
            level("many words", f"{cosine} >= 0.5", 0.05, 0.5),
            level("some words", f"{cosine} >= 0.25 OR {alike('org', 0.94)}", 0.04, 0.03),
            Level("common words", "ELSE", 0.03, 0.04),
        ),
    )


def _employer() -> Comparison:
    return Comparison(
        "org_name",
        missing("org"),
        (
            Level("same", same("org"), 0.7, 0.02, frequency_of="org"),
            Level("alike", f"org_words_l[1] = org_words_r[1] OR {alike('org', 0.9)}", 0.1, 0.02),
            Level("differs", "ELSE", 0.2, 0.96),
        ),
    )


def _address(is_person: bool) -> Comparison:
    numbers_differ = "coalesce(house_number_l <> house_number_r, false)"
    return Comparison(
        "address",
        missing("address"),
        (
            Level("another unit", f"unit_l <> unit_r AND {_SAME_BUILDING}", 0.01, 0.0001),
            Level("same", _SAME_BUILDING, 0.7 if is_person else 0.8, 0.0001),
            Level("typo", f"{alike('address', 0.92)} AND NOT {numbers_differ}", 0.05, 0.0001),
            Level("same street", _SIMILAR_STREET, 0.04, 0.005),
            Level("differs", "ELSE", 0.2 if is_person else 0.1, 0.99),
        ),
    )


def _distance(has_address: bool) -> Comparison:
    echo = Level(
        "same building", f"{_DISTANCE} < 0.3 AND {_SAME_BUILDING}", echoes="within 300 m", max_bits=1
    )
    return Comparison(
        "distance",
        missing("latitude"),
        (
            *([echo] if has_address else []),
            Level("within 50 m", f"{_DISTANCE} < 0.05", 0.5, 0.0001),
            Level("within 300 m", f"{_DISTANCE} < 0.3", 0.3, 0.0005),
            Level("within 2 km", f"{_DISTANCE} < 2", 0.14, 0.005),
            Level("within 10 km", f"{_DISTANCE} < 10", 0.045, 0.02),
            Level("within 50 km", f"{_DISTANCE} < 50", 0.01, 0.05),
            Level("far", "ELSE", 0.005, 0.92),
        ),
    )


def _areas(features: Features) -> list[Comparison]:
    """Ever wider areas. Each only echoes a narrower one that agrees, or that also differs."""
    agreeing = [_SAME_BUILDING] if features.has("address") else []
    agreeing += [f"{_DISTANCE} < 2"] if features.has("latitude") else []
    differing = [f"{_DISTANCE} >= 10"] if features.has("latitude") else []
    comparisons = []
    for area, u in (("postcode", 0.001), ("city", 0.02), ("region", 0.1), ("country", 0.5)):
        if not features.has(area):
            continue
        levels = [Level("same", same(area), 0.82, u, frequency_of=area)]
        if agreeing:
            levels.insert(
                0, Level("implied", f"{same(area)} AND {any_of(agreeing)}", echoes="same", max_bits=1)
            )
        if area == "postcode":
            levels.append(Level("typo", within_edits(area, 1), 0.05, 0.005))
            levels.append(Level("nearby", "left(postcode_l, -2) = left(postcode_r, -2)", 0.02, 0.005))
        if area == "city":
            is_part = either_way("length(city_{a}) > 3 AND starts_with(city_{b}, city_{a})")
            levels.append(Level("typo", f"{alike(area, 0.88)} OR {is_part}", 0.06, 0.003, max_bits=4))
        if differing:
            levels.append(Level("differs too", any_of(differing), echoes="differs", max_bits=-1))
        levels.append(Level("differs", "ELSE", 0.12, 1 - u))
        comparisons.append(Comparison(area, missing(area), tuple(levels)))
        agreeing.append(same(area))
        differing.append(f"{area}_l <> {area}_r")
    return comparisons


def _category(name: str, *, m: float, u: float) -> Comparison:
    return Comparison(
        name, missing(name), (Level("same", same(name), m, u), Level("differs", "ELSE", 1 - m, 1 - u))
    )


def _text(name: str) -> Comparison:
    return Comparison(
        name,
        missing(name),
        (
            Level("same", same(name), 0.7, 0.1, frequency_of=name),
            Level("alike", alike(name, 0.9), 0.08, 0.02, max_bits=4),
            Level("differs", "ELSE", 0.22, 0.88),
        ),
    )
