"""`assay token`, `assay access review` and `assay access explain`."""

from datetime import UTC, datetime, timedelta

import pytest

from metadata_assets.access.review import access_review
from metadata_assets.errors import InputError


def test_a_token_expires_by_default_and_ends_when_revoked(office):
    made = office.command("token", "create", "ana", "--role", "analyst")
    created_at, expires_at = (datetime.fromisoformat(made[key]) for key in ("created_at", "expires_at"))
    assert (expires_at - created_at, made["clearance"]) == (timedelta(90), "internal")
    office.run(made["token"], "export")
    office.command("token", "revoke", "ana")
    assert "is revoked" in office.refusal(made["token"], "export")
    assert "is expired" in office.refusal(office.token("admin", expires_at=datetime.now(UTC)), "export")
    listed = office.command("token", "list")["tokens"]
    assert [(t["state"], bool(t["last_used_at"])) for t in listed] == [("revoked", True), ("expired", False)]
    assert "hash" not in listed[0]


def test_revoking_leaves_an_expired_token_of_the_same_name_as_it_ended(office):
    expired = office.token("analyst", "ana", expires_at=datetime.now(UTC))
    office.command("token", "create", "ana", "--role", "analyst")
    office.command("token", "revoke", "ana")
    assert [token["state"] for token in office.command("token", "list")["tokens"]] == ["expired", "revoked"]
    assert "is expired" in office.refusal(expired, "export")
    assert office.command("access", "activity")["unusual"] == []


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("b --role analist", 'Did you mean "analyst"'),
        ("b --role analyst --clearance confidental", 'Did you mean "confidential"'),
        ("b --role analyst --domain hr", "would not limit the role analyst"),
        ("b --role steward --domain=", "--domain needs the name"),
        ("assay --role admin", "stands for Assay itself"),
        ("(unknown) --role admin", "A token's name is"),
    ],
)
def test_mistakes_make_no_token(office, arguments, told):
    with pytest.raises(InputError, match=told):
        office.command("token", "create", *arguments.split())
    assert office.command("token", "list") == {"tokens": []}


def test_only_the_token_is_printed_and_a_doubtful_domain_is_a_warning(sources):
    result = sources.folder.assay("token", "create", "sam", "--role", "steward", "--domain", "payrol")
    assert 'Did you mean "payroll"' in result.stderr
    assert (
        sources.run(result.stdout.removesuffix("\n"), "access", "explain", "sam")["token"]["role"]
        == "steward"
    )


@pytest.mark.parametrize(
    ("settings", "domains", "told"),
    [
        (None, ["*"], "make it again with --domain"),
        ("access: {bulk_minutes: 3}", ["*"], "make it again with --domain"),
        ("access: {domains: {money: [finance]}}", [], "decide nothing"),
    ],
)
def test_a_steward_decides_everywhere_unless_domains_are_declared(office, settings, domains, told):
    if settings:
        office.folder.write("assay.yaml", settings)
    result = office.folder.assay("token", "create", "sam", "--role", "steward")
    assert told in result.stderr
    found = office.run(result.stdout.strip(), "access", "explain", "sam", "decide", exits=int(not domains))
    assert found["token"]["domains"] == domains


def test_settings_that_cannot_be_read_do_not_give_a_steward_every_domain(office):
    office.folder.write("assay.yaml", "access: {domain: {money: [finance]}}")
    with pytest.raises(InputError, match='Did you mean "domains"'):
        office.command("token", "create", "sam", "--role", "steward")
    assert office.command("token", "list") == {"tokens": []}


def test_the_review_says_what_to_question(office):
    now = datetime.now(UTC)
    office.token("analyst", "ana", clearance="restricted", expires_at=now + timedelta(50))
    office.token("steward", "sam")
    office.token("producer", "spark", expires_at=now + timedelta(1))
    holdings = office.run(office.token("auditor", "aud", expires_at=now + timedelta(90)), "access", "review")
    assert {h["name"]: h["concerns"] for h in holdings["holdings"]} == {
        "ana": ["cleared above its role"],
        "aud": [],
        "sam": ["holds for over a year", "has no domain, so decides nothing"],
        "spark": ["expires within 14 days"],
    }
    assert holdings["holdings"][3]["permissions"] == ["send"]
    with office.folder.store.read() as connection:
        later = {h.token.name: h.concerns for h in access_review(connection, now + timedelta(40, hours=1))}
    assert ("spark" in later, later["aud"]) == (False, ["unused for 40 days"])


def test_explain_agrees_with_what_happens(sources, people):
    people.token("steward", "sam", domains=["hr"])
    people.token("analyst", "ana")
    people.command("tag", "add", "shop.orders.card", "PCI-DSS")

    def unmet(*question, exits):
        (answer,) = people.command("access", "explain", *question, exits=exits)["answers"]
        return [reason["about"] for reason in answer["reasons"] if not reason["is_met"]], answer["masked"]

    for subject in (people.items["hr"], "hr.staff.name", "hr", "person"):
        assert unmet("sam", "decide", subject, exits=0) == ([], {})
    for subject in (people.items["crm"], "shop.orders"):
        assert unmet("sam", "decide", subject, exits=1) == (["domain"], {})
    assert unmet("sam", "records", "shop.orders", exits=0) == ([], {"card": "partial"})
    assert unmet("ana", "golden", "person.email", exits=1) == (["clearance"], {"email": "redact"})
    assert unmet("ana", "records", exits=1) == (["role"], {})
    people.command("token", "revoke", "ana")
    assert not any(answer["allowed"] for answer in people.command("access", "explain", "ana")["answers"])
    with pytest.raises(InputError, match='Did you mean "decide"'):
        unmet("sam", "decid", exits=2)
