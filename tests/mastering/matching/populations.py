"""Seeded, model-written populations with known truth, each built around a way that matching goes wrong."""

import random
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from metadata_assets.mastering.matching import MatchSettings
from metadata_assets.mastering.matching.cleaning.vocabulary import NICKNAME_GROUPS

STARTS = "b br c ch d f g gr h j k l m n p r s sh st t v w".split()  # noqa: SIM905
VOWELS = ["a", "e", "i", "o", "u", "ar", "el", "in", "or"]
ENDINGS = ["son", "ley", "ton", "man", "er", "ez", "ski", "ford", "ini", "berg", "wood", "ov"]
TRADES = ["Foods", "Freight", "Systems", "Plastics", "Energy", "Consulting", "Manufacturing", "International"]
SHORT_FORMS = {"Manufacturing": "Mfg", "International": "Intl", "Street": "St", "Saint": "St."}


@dataclass
class Population:
    records: pl.DataFrame
    settings: MatchSettings
    truth: pl.DataFrame

    def only(self, *columns):
        fields = {column: self.settings.fields[column] for column in columns}
        return Population(self.records, MatchSettings(self.settings.kind, fields), self.truth)


class Generator(random.Random):
    def word(self, syllables=2):
        stem = "".join(self.choice(STARTS) + self.choice(VOWELS) for _ in range(syllables))
        return (stem + self.choice(ENDINGS)).title()

    def skewed(self, values):
        """A function that draws early values far more often, as names are."""
        weights = list(accumulate(1 / (rank + 10) for rank in range(len(values))))
        return lambda: self.choices(values, cum_weights=weights)[0]

    def digits(self, count):
        return str(self.randrange(2 * 10 ** (count - 1), 10**count))

    def typo(self, text, chance):
        if self.random() >= chance or len(text) < 4:
            return text
        at = self.randrange(1, len(text) - 1)
        return self.choice([text[:at] + text[at + 1 :], text[:at] + text[at + 1] + text[at] + text[at + 2 :]])

    def sometimes(self, value, chance):
        return value if self.random() < chance else None

    def shorten(self, text):
        return " ".join(SHORT_FORMS.get(word, word) if self.random() < 0.5 else word for word in text.split())

    def sources(self):
        return self.sample(["a", "b", "c"], self.choice([1, 1, 2, 2, 3]))

    def population(self, kind, meanings, rows):
        """Each row is an entity, a source and one value for each meaning."""
        self.shuffle(rows)
        table = pl.DataFrame(rows, dict.fromkeys(["cluster", "source", *meanings], pl.String), orient="row")
        table = table.with_columns(record_key=pl.format("r{}", pl.int_range(pl.len())))
        settings = MatchSettings(kind, {meaning: meaning for meaning in meanings})
        return Population(table.drop("cluster"), settings, table.select("record_key", "cluster"))


def households(
    count, *, relatives=("spouse", "twins", "namesake child"), typos=0.05, ids_in_sequence=False, seed=1
):
    """Relatives share a family name, an address, a phone and sometimes an inbox."""
    rng = Generator(seed)
    given_name = rng.skewed(rng.sample(NICKNAME_GROUPS, len(NICKNAME_GROUPS)))
    family_name = rng.skewed([rng.word(rng.choice([1, 2])) for _ in range(max(count, 500))])
    street = rng.skewed([rng.word(1) for _ in range(2000)])
    town = rng.skewed([(rng.word(), rng.digits(3)) for _ in range(300)])

    def born(year):
        return f"{year}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"

    rows = []
    for home in range(count):
        family, (city, district), year = family_name(), town(), rng.randint(1935, 1980)
        address = f"{rng.randint(1, 300)} {street()} Street"
        postcode, phone = district + rng.digits(2), rng.digits(10)
        head = given_name()
        others = iter([names for names in dict.fromkeys(given_name() for _ in range(12)) if names != head])
        members = [(head, born(year))]
        if "spouse" in relatives and rng.random() < 0.5:
            members.append((next(others), born(year + rng.randint(-4, 4))))
        if "twins" in relatives and rng.random() < 0.15:
            birthday = born(year + 28)
            members += [(next(others), birthday), (next(others), birthday)]
        if "namesake child" in relatives and rng.random() < 0.15:
            members.append((head, born(year + rng.randint(20, 35))))
        inbox = rng.sometimes(f"{family}{home}@home.example", 0.2)
        for number, (names, birthday) in enumerate(members):
            email = inbox or f"{names[0]}.{family}{rng.randint(1, 99)}@{rng.choice('abc')}mail.example"
            national_id = f"{phone[:8]}{number}" if ids_in_sequence else rng.digits(9)
            for source in rng.sources():
                given = rng.choice(names) if rng.random() < 0.1 else names[0]
                has_moved = rng.random() < 0.08
                rows.append(
                    (
                        f"{home}/{number}",
                        source,
                        rng.typo(given.title(), typos),
                        rng.typo(family, typos),
                        rng.sometimes(birthday, 0.92),
                        rng.sometimes(email, 0.7),
                        rng.sometimes(phone, 0.7),
                        rng.sometimes(national_id, 0.3),
                        f"{rng.randint(1, 300)} {street()} Road" if has_moved else rng.shorten(address),
                        rng.digits(5) if has_moved else postcode,
                        city,
                    )
                )
    meanings = "given_name family_name birth_date email phone national_id address postcode city"
    return rng.population("person", meanings.split(), rows)


def places(count, *, seed=1):
    """Names recur across the map, neighbours stand close, and coordinates are rough or missing."""
    rng = Generator(seed)
    proper_name = rng.skewed([rng.word() for _ in range(count * 2)])
    towns = [(rng.uniform(35, 60), rng.uniform(-10, 30)) for _ in range(count // 10)]
    rows = []
    for place in range(count):
        name = (
            f"{rng.choice(['', '', 'Saint '])}{proper_name()} {rng.choice(['Park', 'Hill', 'Depot', 'Mill'])}"
        )
        centre = [degrees + rng.gauss(0, 0.02) for degrees in rng.choice(towns)]
        for source in rng.sources():
            spread = rng.choice([0.0002, 0.0002, 0.003])
            point = [f"{degrees + rng.gauss(0, spread):.5f}" for degrees in centre]
            written = name.rpartition(" ")[0] if rng.random() < 0.1 else name
            point = ["0", "0"] if rng.random() < 0.03 else point
            rows.append((str(place), source, rng.typo(rng.shorten(written), 0.1), *point))
    return rng.population("location", ["org_name", "latitude", "longitude"], rows)


def org_units(*, seed=1):
    """A few words in many combinations, so most names contain another."""
    rng = Generator(seed)
    rows = []
    for function in [*TRADES, "Treasury", "Payroll", "Audit", "Security", "Marketing", "Research"]:
        for ending in rng.sample(["", " Operations", " Europe", " Asia", " Planning", " 1", " 2"], 5):
            for source in rng.sources():
                name = rng.choice(["{}", "{} Dept.", "Department of {}"]).format(
                    rng.shorten(function + ending)
                )
                rows.append((function + ending, source, name))
    return rng.population("org_unit", ["org_name"], rows)


def companies(count, *, seed=1):
    """Sister companies share a brand, a building and a switchboard."""
    rng = Generator(seed)
    cities = [rng.word() for _ in range(30)]
    rows = []
    for group in range(count):
        brand, city, phone = rng.word(), rng.choice(cities), rng.digits(10)
        address = f"{rng.randint(1, 300)} {rng.word(1)} Street"
        for trade in rng.sample(TRADES, rng.choice([1, 1, 1, 2, 3])):
            tax_id = rng.digits(9)
            for source in rng.sources():
                name = rng.typo(rng.shorten(f"{brand} {trade}"), 0.15) + rng.choice(["", " Inc.", ", L.L.C."])
                contact = (rng.sometimes(value, 0.7) for value in (rng.shorten(address), city, phone))
                rows.append((f"{group}/{trade}", source, name, rng.sometimes(tax_id, 0.4), *contact))
    return rng.population("vendor", ["org_name", "tax_id", "address", "city", "phone"], rows)
