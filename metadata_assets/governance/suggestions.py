"""Tags that a column probably deserves. Nothing here applies one, and no value leaves this module."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import phonenumbers

from metadata_assets.catalog.facts import Column, Node, Spot
from metadata_assets.catalog.types import type_family
from metadata_assets.governance.tags import Tags
from metadata_assets.governance.vocabulary import PCI_DSS, PII, RESTRICTED_FINANCIAL, words

_FEWEST_VALUES = 3
_LEAST_SHARE = 0.8

# Each pattern is written without separators, and must cover whole words at the end of a name.
_NUMBER = "(number|num|nbr|no)"
_PEOPLE = "(customer|employee|person|patient|contact|user|member|client|passenger|student|applicant)"
_PARTS = "(first|last|given|family|middle|maiden|sur|fore|f|l|cardholder)"
_PLACES = "(home|street|billing|shipping|mailing|postal|residential)"
_NAMES = (
    (PCI_DSS, "a card number", f"(credit|debit|payment)card{_NUMBER}?|(card|cc|primaryaccount){_NUMBER}"),
    (PCI_DSS, "card data", "cardpan|cv[vc]|cardsecuritycode"),
    (RESTRICTED_FINANCIAL, "a bank account", f"(iban|bankacc(oun)?t){_NUMBER}?|routing{_NUMBER}|sortcode"),
    (RESTRICTED_FINANCIAL, "pay", "salary(amount|usd|eur|gbp)?|wages?|(base|gross|net)pay"),
    (PII, "an e-mail address", "email(addr(ess)?)?|mailaddress"),
    (PII, "a phone number", f"((tele|cell|mobile)?phone|mobile|fax|tel){_NUMBER}?|msisdn"),
    (PII, "a person's name", f"({_PARTS}|{_PEOPLE}(full)?)name"),
    (PII, "a date of birth", "dob|dateofbirth|birth(date|day|dt)"),
    (PII, "a national id", f"(ssn|nino|socialsecurity|national(id|insurance)){_NUMBER}?"),
    (PII, "an identity document", f"(passport|driv(ing|ers?)licen[sc]e){_NUMBER}?"),
    (PII, "an address", f"{_PLACES}addr(ess)?(line)?|addressline"),
    (PII, "an IP address", "ipaddr(ess)?|(client|user|remote)ip"),
)
_WHOLE_NAMES = {"fullname": (PII, "a person's name"), "pan": (PCI_DSS, "card data")}
_NOT_THE_THING = {
    "is",
    "has",
    "num",
    "n",
    "count",
    "total",
    "avg",
    "sum",
    "pct",
    "masked",
    "no",
    "use",
    "send",
}
_STILL_THE_THING = re.compile(r"\d+|hash(ed)?|md5|sha\d*|raw|txt|text|value|lower")


class Suggestion(NamedTuple):
    spot: Spot
    tag: str
    reason: str


def suggestions(tags: Tags, node: Node, rows: Sequence[Mapping[str, object]] = ()) -> Iterator[Suggestion]:
    """Not what a column has already, nor what a person has ruled out."""
    for column in tags.graph.dataset(node).columns:
        spot = Spot(node, column.name)
        found = dict(filter(None, (from_name(column), from_values(row.get(column.name) for row in rows))))
        known = [*(t.name for t in tags.of(spot) if t.is_certain), *(e.tag for e in tags.exemptions(spot))]
        yield from (Suggestion(spot, tag, reason) for tag, reason in found.items() if tag not in known)


def from_name(column: Column) -> tuple[str, str] | None:
    """A tag and the reason."""
    parts = list(words(column.name))
    while parts and _STILL_THE_THING.fullmatch(parts[-1]):
        parts.pop()
    if not parts or parts[0] in _NOT_THE_THING or type_family(column.type) == "boolean":
        return None
    endings = ["".join(parts[start:]).rstrip("0123456789") for start in range(len(parts))]
    matches = (
        (tag, what) for tag, what, pattern in _NAMES if any(re.fullmatch(pattern, end) for end in endings)
    )
    found = _WHOLE_NAMES.get(endings[0]) or next(matches, None)
    return found and (found[0], f"its name suggests {found[1]}")


def from_values(values: Iterable[object]) -> tuple[str, str] | None:
    """Most distinct values must fit, since one number in ten passes a check digit by chance."""
    texts = {text for value in values if isinstance(value, str | int) and (text := str(value).strip())}
    for tag, what, fits in _SHAPES if len(texts) >= _FEWEST_VALUES else ():
        fitting = sum(len(text) < 255 and bool(fits(text)) for text in texts)
        if fitting >= _LEAST_SHARE * len(texts):
            return tag, f"{fitting} of {len(texts)} sampled values are {what}"
    return None


def _is_card(text: str) -> bool:
    digits = re.sub("[ -]", "", text)
    if not re.fullmatch(r"(?:4|5[1-5]|2[2-7]|3[04-8]|6)[0-9]+", digits) or not 13 <= len(digits) <= 19:
        return False
    return sum(sum(divmod(int(d) * (1 + n % 2), 10)) for n, d in enumerate(reversed(digits))) % 10 == 0


def _is_iban(text: str) -> bool:
    code = text.replace(" ", "").upper()
    if not re.fullmatch("[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}", code):
        return False
    return int("".join(str(int(character, 36)) for character in code[4:] + code[:4])) % 97 == 1


def _is_phone(text: str) -> bool:
    """Bare digits could be any id, so it must be written as a phone number is."""
    if not re.fullmatch(
        r"\+[\d ().-]{7,22}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}|\(?0\d{2,4}\)?( \d{3,6}){1,2}", text
    ):
        return False
    try:
        return phonenumbers.is_possible_number(phonenumbers.parse(text, "GB" if "0" in text[:2] else "US"))
    except phonenumbers.NumberParseException:
        return False


_SHAPES: tuple[tuple[str, str, Callable[[str], object]], ...] = (
    (PCI_DSS, "card numbers", _is_card),
    (RESTRICTED_FINANCIAL, "IBANs", _is_iban),
    (PII, "e-mail addresses", re.compile(r"[^@\s:/]+@[^@\s:/]+\.[^\W\d]{2,}").fullmatch),
    (PII, "US social security numbers", re.compile(r"(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}").fullmatch),
    (PII, "UK national insurance numbers", re.compile(r"[A-CEGHJ-PR-TW-Z]{2}( ?\d\d){3} ?[A-D]").fullmatch),
    (PII, "phone numbers", _is_phone),
)
