from datetime import UTC, datetime, timedelta

import pytest

from metadata_assets.errors import InputError
from metadata_assets.gate.catalog.files import File
from metadata_assets.gate.catalog.session import CatalogGate
from metadata_assets.gate.evidence import Evidence
from metadata_assets.gate.signoffs import Approval
from metadata_assets.store.findings import open_findings
from tests.support.events import run, send, table
from tests.support.gate import Project

SETTINGS = """
sources: {crm: {path: crm.duckdb}}
entities:
  person:
    owner: people
    exact_rules: [[email], [name, phone]]
    tables:
      - {table: crm.clients, id: id, fields: {name: name, mail: email, tel: phone, town: city}}
consumers:
  Mailer: {owner: marketing, reads: [crm.gold]}
  Audit: {owner: risk, reads: [crm.gold.name]}
"""
RULES = "    owner: people\n"
NO_CITY = SETTINGS.replace(", town: city", "")
DROP = "alter table gold drop fax"
START = datetime.now(UTC)


@pytest.fixture
def hub(folder):
    folder.write("assay.yaml", SETTINGS + "gate: {max_harvest_age_hours: 9999}")
    return folder


@pytest.fixture
def gold(hub):
    hub.sql("crm.duckdb", "create table gold (id int, name text, fax text, telex text)")
    hub.harvest()
    tagged = table("crm.main.gold", "", f"duckdb://{hub.path}/crm.duckdb", tags={"tags": [{"key": "golden"}]})
    send(hub.store, run("load", 1, outputs=[tagged]))
    return hub


def notices(folder):
    with folder.store.read() as connection:
        return open_findings(connection, "golden_notice")


def waits(gate_of, folder, days, *ddl, **options):
    gate = gate_of(folder, now=START + timedelta(days=days))
    return "ERR_NOTICE_PERIOD" in gate.run(*ddl, **options).codes


def test_one_notice_is_addressed_to_the_consumers_and_runs_for_14_days(gold, gate_of):
    assert waits(gate_of, gold, 0, DROP)
    assert waits(
        gate_of, gold, 13, "-- reworded\nALTER TABLE main.gold DROP COLUMN FAX; alter table gold add x int"
    )
    [notice] = notices(gold)
    assert (notice.owner, notice.summary) == ("marketing, risk", "Proposed: crm.gold.fax is to be removed")
    assert not waits(gate_of, gold, 14, DROP)
    assert waits(gate_of, gold, 14, DROP, "alter table gold drop telex")
    assert len(notices(gold)) == 2


def test_an_added_column_needs_no_notice(gold, gate_of):
    assert not gate_of(gold).run("alter table gold add x int").codes
    assert not notices(gold)


def test_a_notice_closes_when_its_change_arrives(gold, gate_of):
    gate_of(gold).run(DROP)
    gold.sql("crm.duckdb", "alter table gold drop telex")
    gold.harvest()
    assert notices(gold)
    gold.sql("crm.duckdb", DROP)
    gold.harvest()
    assert not notices(gold)


def test_a_notice_closes_when_no_proposal_makes_its_change(gold, gate_of):
    for proposal in ("one", "two"):
        waits(gate_of, gold, 0, DROP, proposal=proposal)
    waits(gate_of, gold, 1, "select 1", proposal="one")
    waits(gate_of, gold, 1, "gibberish", proposal="two")
    assert notices(gold)
    waits(gate_of, gold, 2, "select 1", proposal="two")
    assert not notices(gold)
    assert waits(gate_of, gold, 15, DROP, proposal="two")


@pytest.fixture
def published(hub):
    place = "duckdb:///db.duckdb"
    lineage = {"name": "db.main.clients.name", "city": "db.main.clients.town"}
    send(hub.store, run("hub", 1, outputs=[table("golden.person", "name city", place, lineage)]))
    return hub


def test_dbt_and_settings_that_take_one_golden_column_share_a_notice(published, gate_of):
    base = Project(clients="select name, country as town from @people")
    assert waits(gate_of, published, 0, dbt=(base, base.edited(clients="select name from @people")))
    assert waits(gate_of, published, 13, config=NO_CITY)
    assert not waits(gate_of, published, 14, config=NO_CITY)
    assert len(notices(published)) == 1


def test_changed_values_in_a_golden_table_need_a_sign_off(published, gate_of):
    base = Project(clients="select name, country as town from @people")
    head = base.edited(clients="select upper(name) as name, country as town from @people")
    assert gate_of(published).run(dbt=(base, head)).codes == {"ERR_PROTECTED_CONSUMER"}


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("town: city", "town: region", {"column_renamed golden.person city region"}),
        ("town: city", "town: city, zip: postcode", {"column_added golden.person postcode"}),
        ("  person:\n", "  human:\n    kind: person\n", {"table_removed golden.person"}),
    ],
)
def test_settings_decide_the_golden_columns(published, gate_of, old, new, changes):
    result = gate_of(published).run(config=SETTINGS.replace(old, new))
    assert result.changes == changes
    assert ("ERR_NOTICE_PERIOD" in result.codes) == ("column_added" not in str(changes))


@pytest.mark.parametrize(
    ("old", "new", "summary"),
    [
        (RULES, RULES + "    merge_threshold: 0.8\n", "merge_threshold from 0.9 to 0.8"),
        ("[[email], [name, phone]]", "[[email]]", "exact_rules from email, name + phone to email"),
        ("[[email], [name, phone]]", "[]", "exact_rules from email, name + phone to none"),
        ("town: city", "district: city", "city in crm.clients from town to district"),
        (
            RULES,
            RULES + "    survivorship: {email: source_priority}\n",
            "survivorship of email from unset to source_priority",
        ),
        (RULES, RULES + "    splink: model.json\n", "Splink settings"),
        (RULES, RULES + "    merge_threshold: 0.90  # as it was\n    review_hours: 5\n", None),
        (RULES, "    owner: someone else\n    survivorship: {default: most_frequent}\n", None),
        ("[[email], [name, phone]]", "[[phone, name], [email]]", None),
        ("name: name, mail: email", "MAIL: email, name: name", None),
    ],
)
def test_matching_rules_are_compared_by_meaning(hub, gate_of, old, new, summary):
    result = gate_of(hub).run(config=SETTINGS.replace(old, new), files={"model.json": b"{}"})
    assert [change.summary for change in result.evidence.rule_changes] == ([summary] if summary else [])
    assert result.codes == ({"ERR_MATCHING_RULES"} if summary else set())


def test_the_owner_in_force_and_a_steward_must_sign(hub, gate_of):
    head = SETTINGS.replace(RULES, "    owner: me\n    merge_threshold: 0.8\n")
    steward = Approval("sam", START, roles=("steward",))
    assert gate_of(hub).run(config=head, approvals=[Approval("me", START), steward]).codes
    assert not gate_of(hub).run(config=head, approvals=[Approval("people", START), steward]).codes


def test_splink_settings_are_compared_by_content(hub, gate_of):
    settings = SETTINGS.replace(RULES, RULES + "    splink: model.json\n")
    hub.write("assay.yaml", settings)
    hub.write("model.json", '{"a": 1, "b": 2}')
    for content, codes in (
        (b'{"b":2,\n"a":1}', set()),
        (b'{"a": 1, "b": 3}', {"ERR_MATCHING_RULES"}),
        (None, {"ERR_EVIDENCE_MISSING"}),
    ):
        assert gate_of(hub).run(config=settings, files={"model.json": content}).codes == codes


def test_a_mistake_in_the_head_names_its_line(hub, gate_of):
    with pytest.raises(InputError, match=r"assay.yaml:6: .*merge_treshold"):
        gate_of(hub).run(config=SETTINGS.replace(RULES, RULES + "    merge_treshold: 1\n"))


@pytest.mark.parametrize("rules", [RULES, RULES + "    splink: model.json\n"])
def test_an_entity_that_is_as_the_base_has_it_proposes_nothing(hub, rules):
    """The server maps a column that the repository does not, through no doing of this change."""
    hub.write("assay.yaml", SETTINGS.replace(RULES, rules))
    hub.write("model.json", "{}")
    same = File("assay.yaml", NO_CITY.replace(RULES, rules).encode())
    evidence = CatalogGate(hub.store, hub.workspace).rule_evidence(same, {"model.json": b"{}"}.get, same)
    assert evidence == Evidence()
