"""The true people, units, sites and vendors, before any catalog has garbled them."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import product
from random import Random

NICKNAMES = {
    "Alexander": "Alex", "Andrew": "Andy", "Benjamin": "Ben", "Catherine": "Cathy", "Christopher": "Chris",
    "Daniel": "Dan", "Elizabeth": "Liz", "James": "Jim", "Jennifer": "Jenny", "Margaret": "Maggie",
    "Michael": "Mike", "Patricia": "Pat", "Rebecca": "Becky", "Robert": "Bob", "Samuel": "Sam",
    "Susan": "Sue", "Thomas": "Tom", "Victoria": "Vicky", "William": "Bill",
}  # fmt: skip
_GIVEN = [
    *NICKNAMES, "Aiko", "Amara", "Anaïs", "Arjun", "Björn", "Chidi", "Chloé", "Dmitri", "Elif", "Emeka",
    "Farah", "Freya", "Giulia", "Hana", "Hugo", "Imani", "Inés", "Jamal", "José", "Kavya", "Kenji", "Lars",
    "Leila", "Łukasz", "Mateo", "Mei", "Nadia", "Niamh", "Omar", "Priya", "Rafael", "Renée", "Sanjay",
    "Sofia", "Søren", "Tariq", "Thandi", "Wei", "Yara", "Yusuf", "Zoë",
]  # fmt: skip
_STARTS = [
    "Bramble", "Cinder", "Dapple", "Ember", "Fizzle", "Gimble", "Hobble", "Ink", "Jumble", "Kettle",
    "Lantern", "Marble", "Nettle", "Otter", "Puddle", "Quill", "Rumble", "Sprocket", "Thimble", "Umber",
    "Velvet", "Wobble", "Yonder", "Zephyr", "Acorn", "Button", "Cobweb", "Drizzle", "Fable", "Glimmer",
]  # fmt: skip
_ENDS = [
    "wick", "thorpe", "foot", "shaw", "crest", "more", "spoon", "hatch", "gale", "bury", "snap", "whistle",
    "down", "loft", "pike", "mantle", "vane", "drift", "hollow", "quist",
]  # fmt: skip
_TOWNS = [
    "Upper Nowhere", "Fablemouth", "Little Figment", "Mirage Bay", "Port Pretend", "Yarnspinner",
    "Daydream Vale", "East Whimsy", "Makebelieve", "Tall Tale", "Phantom Ferry", "Old Hearsay",
]  # fmt: skip
_FUNCTIONS = [
    "Accounts Payable", "Assembly", "Customer Service", "Facilities", "Human Resources",
    "Information Technology", "Internal Audit", "Legal Affairs", "Logistics", "Machining", "Maintenance",
    "Marketing", "Packaging", "Paint Shop", "Payroll", "Procurement", "Product Design", "Quality Assurance",
    "Research and Development", "Sales Operations", "Toolroom", "Treasury", "Warehousing", "Welding",
]  # fmt: skip
_TRADES = ["Castings", "Fasteners", "Freight", "Lubricants", "Plastics", "Catering", "Tooling", "Electrical"]


@dataclass(frozen=True)
class Address:
    street: str
    town: str
    postcode: str


@dataclass(frozen=True)
class Person:
    given: str
    family: str
    born: date
    email: str
    phone: str
    home: Address


@dataclass(frozen=True)
class Site:
    name: str
    address: Address
    latitude: float
    longitude: float


@dataclass(frozen=True)
class Vendor:
    name: str
    legal_form: str
    tax_id: str
    address: Address


def _word(random: Random) -> str:
    return random.choice(_STARTS) + random.choice(_ENDS)


def _address(random: Random) -> Address:
    street = f"{random.randint(1, 240)} {_word(random)} {random.choice(['Street', 'Road', 'Avenue', 'Lane'])}"
    town = random.randrange(len(_TOWNS))
    return Address(street, _TOWNS[town], f"0{town + 10}{random.randint(0, 59):02}")


def people(random: Random, count: int) -> list[Person]:
    found: list[Person] = []
    for number in range(count):
        given, family, home = random.choice(_GIVEN), _word(random), _address(random)
        if found and random.random() < 0.04:  # Relatives under one roof are what makes matching hard.
            family, home = found[-1].family, found[-1].home
        born = date(1962, 1, 1) + timedelta(random.randrange(15_000))
        email = f"{family[:5].lower()}{number + 100}@fernwhistle.example"
        found.append(Person(given, family, born, email, f"555-{random.randrange(10**7):07}", home))
    return found


def org_units() -> list[str]:
    return list(_FUNCTIONS)


def sites(random: Random, count: int) -> list[Site]:
    kinds = ["Works", "Depot", "Office", "Foundry"]
    # All in the open Atlantic.
    return [
        Site(
            f"{name} {random.choice(kinds)}",
            _address(random),
            random.uniform(30, 34),
            random.uniform(-44, -40),
        )
        for name in _distinct_words(random, count)
    ]


def vendors(random: Random, count: int) -> list[Vendor]:
    forms = ["Limited", "Incorporated", "Corporation", "GmbH"]
    return [
        Vendor(
            f"{name} {random.choice(_TRADES)}",
            random.choice(forms),
            f"ZZ{random.randrange(10**9):09}",
            _address(random),
        )
        for name in _distinct_words(random, count)
    ]


def _distinct_words(random: Random, count: int) -> list[str]:
    return random.sample([start + end for start, end in product(_STARTS, _ENDS)], count)
