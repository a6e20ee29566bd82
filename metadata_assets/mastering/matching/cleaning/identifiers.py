"""E-mail addresses, phones and ids: values that should point at one thing."""

import polars as pl

from metadata_assets.mastering.matching.cleaning.text import compact, map_distinct
from metadata_assets.mastering.matching.cleaning.vocabulary import ROLE_MAILBOXES

# Other made-up numbers, such as 123456789, give themselves away by being shared.
_FILLER_NUMBER = "^(?:0+|9{4,})$"


def email(folded: pl.Expr) -> pl.Expr:
    address = folded.str.extract(r"([^\s<>:;,]+@[^\s<>;,]+)").str.replace(r"\+[^@]*@", "@")
    return pl.when(~address.str.extract("^([^@]*)").is_in(ROLE_MAILBOXES)).then(address)


def identifier(folded: pl.Expr) -> pl.Expr:
    """Without punctuation, or the leading zeros that spreadsheets drop. A masked id identifies nobody."""
    value = compact(folded)
    is_real = ~value.str.contains(_FILLER_NUMBER) & ~folded.str.contains(r"\*\*|xxx")
    return pl.when(is_real).then(value.str.strip_chars_start("0"))


def code(folded: pl.Expr) -> pl.Expr:
    """Like an id, but 1.10 is not 11.0."""
    value = compact(folded.str.replace_all(r"(\d)[./](\d)", "${1}point${2}"))
    return pl.when(~value.str.contains(_FILLER_NUMBER)).then(value.str.strip_chars_start("0"))


def phones(folded: pl.Series) -> pl.Series:
    """National numbers, so that +44 20 7946 0000 and 020 7946 0000 agree without a known country."""
    numbers = folded.str.replace(r"\s*(?:x|ext|#).*$|\.0$", "").str.replace_all(r"[^\d+]", "")
    numbers = numbers.str.replace("^00", "+")
    is_international = numbers.str.starts_with("+")
    if is_international.any():
        national = map_distinct(numbers.set(~is_international.fill_null(False), None), _national_number)
        numbers = national.zip_with(is_international.fill_null(False), numbers)
    digits = pl.col("digits").str.replace_all(r"\D", "")
    number = digits.str.strip_chars_start("0").str.replace(r"^1(\d{10})$", "$1")
    is_real = (number.str.len_chars() >= 6) & ~digits.str.contains(_FILLER_NUMBER)
    return numbers.to_frame("digits").select(pl.when(is_real).then(number)).to_series()


def _national_number(international: str) -> str:
    # Country codes are prefix-free, so the table of codes is enough and a full parse is not needed.
    from phonenumbers import COUNTRY_CODE_TO_REGION_CODE

    digits = international.replace("+", "")
    for length in (1, 2, 3):
        if digits and int(digits[:length]) in COUNTRY_CODE_TO_REGION_CODE:
            return digits[length:]
    return digits
