"""Guesses what columns mean, from their names and then their values. The word lists are model-written."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl
from anyascii import anyascii

from metadata_assets.config.model import Columns

_SAMPLE_ROWS = 2000
_FILLER = (
    r"(?:(?:primary|main|home|work|business|billing|shipping|mailing|contact|customer|employee|emp|"
    r"client|member|patient|person|staff|student|applicant) ){0,2}"
)
_SHORT_FORMS = {
    "name": "nm nme",
    "first": "fst frst",
    "last": "lst",
    "given": "gvn",
    "family": "fam fmly",
    "surname": "srnm surnm",
    "fname": "fnm firstnm",
    "lname": "lnm lastnm",
    "birth": "bth brth",
    "date": "dt dte",
    "email": "eml",
    "phone": "ph phn",
    "mobile": "mob mbl",
    "number": "nbr nr",
    "address": "adr addrs",
    "line": "ln",
    "postal": "pstl",
    "code": "cd cde",
    "country": "ctry cntry",
    "province": "prov",
    "primary": "prim pri",
    "customer": "cust cst",
    "employee": "empl ee",
    "client": "clnt",
    "contact": "cntct",
    "member": "mbr memb",
    "patient": "pat",
    "person": "pers prsn",
    "vendor": "vend vndr",
    "supplier": "supp suppl",
    "company": "cmpny",
    "manager": "mgr mngr",
    "supervisor": "supv",
    "assistant": "asst",
    "emergency": "emerg emrg",
    "kin": "nok",
}
_IN_FULL = {short: word for word, shorts in _SHORT_FORMS.items() for short in shorts.split()}
# Tried in order on the words of a column's name. `unit`, `site` and `maker` are names that show the kind.
_HEADINGS = {
    "email": r".*\be ?mail(?: ?(?:address|addr|id))?|mail|correo|courriel",
    "phone": r"(?:.* )?(?:(?:tele|mobile|cell)?phone|mobile|cell|tel|telefon[oe]?|handy)"
    r"(?: ?(?:number|no|num))?",
    "birth_date": r"dob|d o b|born(?: on)?|birth ?(?:date|day|dt)|date ?(?:of ?)?birth|geburtsdatum|"
    r"date de naissance|fecha de nacimiento",
    "given_name": r"(?:first|given|fore|christian) ?names?|first|given|name (?:first|given)|"
    r"f ?name|vorname|prenom|nombre",
    "family_name": r"(?:last|family|sur) ?name|last|family|name (?:last|family)|"
    r"l ?name|nachname|nom|apellidos?",
    "national_id": r"(?:ssn|nino?|bsn|soc(?:ial)? sec(?:urity)?|national(?: insurance)?|passport|nhs)"
    r"(?: (?:id|number|no))?",
    "tax_id": r"(?:vat|tax|ein|tin|abn|gst|siret|ust)(?: ?(?:id|number|no|code|reg))*",
    "postcode": r"(?:.* )?(?:post(?:al)? ?code|zip(?: ?code)?|plz|code postal)",
    "latitude": r"(?:geo )?lat(?:itude)?",
    "longitude": r"(?:geo )?(?:lon|lng|long|longitude)",
    "city": r"(?:address )?(?:city|town|suburb|locality|municipality|ort|stadt|ville|ciudad)",
    "region": r"(?:address )?(?:state|province|region|county)",
    "country": r"(?:address )?(?:country(?: code)?|land|pays|pais)",
    "address": r"(?:street ?)?(?:address|addr|street)(?: ?(?:line|street))?|strasse|adresse|direccion",
    "maker": r"(?:company|vendor|supplier|organi[sz]ation|org|business|legal|trading|firma?|"
    r"employer|institution)(?: ?name)?",
    "unit": r"(?:department|dept|cost cent(?:re|er)|division|team|(?:org )?unit)(?: ?(?:name|title))?",
    "site": r"(?:site|place|location|plant|facility|store|building|venue)(?: ?name)?",
    "name": r"(?:full|display|person|client|patient|member|staff)? ?name",
    "code": r"(?:(?:department|dept|cost cent(?:re|er)|unit|site|location|plant) )?code",
}
_PERSONAL = {"given_name", "family_name", "birth_date", "national_id"}
_NAME_OF_KIND = {"vendor": "maker", "org_unit": "unit", "location": "site"}
_NAMES = {"name", "given_name", "family_name"}
_LEGAL_FORM = r"(?i)\b(inc|ltd|limited|llc|gmbh|corp|corporation|plc|company|university|institute)\b"
_UNLIKE_A_PERSON = r"(?i)^\S+$|[\d&]|'s\b|\b(the|of|and)\b|(\S+ ){4}"
_OF_SOMEONE_ELSE = (
    r"\b(manager|supervisor|assistant|emergency|spouse|partner|kin|parent|guardian|referrer)s?\b"
)
_OWN_ID = r"(?:(?:record|rec|unique|source) ?)?id|uid|uuid|key|pk"
_NO_ID = r"row|line|seq|(?:room|apt|apartment|flat|suite|floor|house|street|fax)\b"
_SOME_ID = r".*\b(?:id|no|nr|nbr|num|number|key|ref)|[a-z]{3,}id|badge"


def plain_heading(column: str) -> str:
    """Case, spacing, punctuation and accents set aside."""
    return " ".join(re.findall(r"[a-z]+|\d+", anyascii(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)).lower()))


def _table_prefix(columns: Sequence[str]) -> str:
    """A few letters that most columns start with, as in `c_name`, `c_phone` and `c_city`.

    Not where a name stands outside them: beside `Patient Name`, `dr_city` is somebody else's.
    """
    starts = Counter(found[0] for c in columns if (found := re.match(r"[a-z]{1,3} ", plain_heading(c))))
    prefix = next((start for start, count in starts.items() if count > max(2, len(columns) / 2)), "")
    others = (heading for heading in map(plain_heading, columns) if not heading.startswith(prefix))
    return "" if any(_clue(_in_full(heading)) in _NAMES for heading in others) else prefix


def _clue(heading: str) -> str | None:
    return next((c for c, words in _HEADINGS.items() if re.fullmatch(f"{_FILLER}(?:{words})", heading)), None)


def _in_full(heading: str) -> str:
    return " ".join(_IN_FULL.get(word, word) for word in heading.split())


def _clues(rows: pl.DataFrame) -> dict[str, str]:
    clues, prefix = {}, _table_prefix(rows.columns)
    # By heading, so that "Address 1" is the first address wherever its column stands.
    for column in sorted(
        rows.head(_SAMPLE_ROWS), key=lambda c: (plain_heading(c.name).count(" "), plain_heading(c.name))
    ):
        heading = re.sub(r" \d+$", "", plain_heading(column.name))
        if re.search(_OF_SOMEONE_ELSE, _in_full(heading)):
            continue
        clue = _clue(heading) or _clue(_in_full(heading)) or _clue(_in_full(heading.removeprefix(prefix)))
        if clue is None and _mostly(column, r"^[^@\s]+@[^@\s]+\.\w+$", 0.8):
            clue = "email"
        if clue:
            clues[column.name] = clue
    return clues


def _mostly(column: pl.Series, pattern: str, share: float) -> bool:
    values = column.drop_nulls()
    return values.len() > 0 and values.str.contains(pattern).sum() >= share * values.len()


def infer_kind(tables: Sequence[pl.DataFrame]) -> str:
    found = [(clue, rows[column]) for rows in tables for column, clue in _clues(rows).items()]
    clues = {clue for clue, _ in found}
    names = [values.head(_SAMPLE_ROWS) for clue, values in found if clue == "name"]
    # The contact at a supplier does not make it a person.
    own = {
        clue
        for clue, values in found
        if "maker" not in clues or not plain_heading(values.name).startswith("contact")
    }
    if own & _PERSONAL:
        return "person"
    if "tax_id" in clues or any(_mostly(values, _LEGAL_FORM, 0.2) for values in names):
        return "vendor"
    if not names:
        for kind, clue in _NAME_OF_KIND.items():
            if clue in clues:
                return kind
    if "address" in clues and any(_mostly(values, _UNLIKE_A_PERSON, 0.3) for values in names):
        return "location" if "latitude" in clues else "vendor"
    is_place = "latitude" in clues or (not names and "address" in clues)
    return "location" if is_place and "email" not in clues else "person"


def infer_fields(rows: pl.DataFrame, kind: str) -> dict[str, str]:
    clues = _clues(rows)
    if kind == "person":  # An employer or a department says little about who someone is.
        return {
            column: clue for column, clue in clues.items() if clue not in (*_NAME_OF_KIND.values(), "code")
        }
    preferred = (_NAME_OF_KIND[kind], "name", *_NAME_OF_KIND.values())
    name = next((clue for clue in preferred if clue in clues.values()), None)
    return {
        column: ("name" if kind == "location" else "org_name") if clue == name else clue
        for column, clue in clues.items()
        if clue == name or clue not in (*_PERSONAL, *preferred)
    }


def infer_id(rows: pl.DataFrame, taken: Columns) -> str | None:
    """A column plainly called an id, or else the first that sounds like one and hardly ever repeats.

    Never a row number, which would name another record after the next sort.
    """
    # "Emp #" is a number. A bare "#" counts rows.
    headings = {
        column: plain_heading(re.sub(r"(?<=\w)[\s._]*[#№]\s*$", " no", column)) for column in rows.columns
    }
    for column in rows.columns:
        if re.fullmatch(_OWN_ID, plain_heading(column)):
            return column
    rows = rows.unique()
    for column, heading in headings.items():
        is_like_id = re.fullmatch(_SOME_ID, heading) and not re.match(_NO_ID, heading)
        if (
            is_like_id
            and column not in taken.columns_read
            and rows[column].drop_nulls().n_unique() >= rows.height * 0.9
        ):
            return column
    return None


def infer_source(rows: pl.DataFrame, id_column: str | None) -> str | None:
    """Only where ids repeat without it: a column called Source is more often where a lead came from."""
    for column in rows.columns if id_column else ():
        if plain_heading(column) in ("source", "system", "source system", "source dataset"):
            is_needed = rows.select(column, id_column).n_unique() > rows.select(id_column).n_unique()
            return column if is_needed else None
    return None
