from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from metadata_assets.access.activity import KIND, flag_unusual
from metadata_assets.access.logbook import Logbook, denials_since
from metadata_assets.access.policy import Permission
from metadata_assets.access.refusals import NotAllowedError, UnknownCallerError
from metadata_assets.access.tokens import revoke_token, token_named
from metadata_assets.config.access import AccessSettings
from metadata_assets.store import ledger, schema
from metadata_assets.store.findings import close_finding, open_findings
from tests.support.api import bearer, in_thread, token

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)


def flagged(store):
    with store.read() as connection:
        return [
            tuple(map(f.details.get, ("who", "pattern", "times"))) for f in open_findings(connection, KIND)
        ]


def close_all(store, at):
    with store.write() as connection:
        for finding in open_findings(connection, KIND):
            close_finding(connection, finding, "accepted", reason="Looked into", actor="ada", at=at)


def approve(store, who, count, seconds_apart, start=NOON):
    with store.write() as connection:
        for number in range(count):
            at = start + timedelta(seconds=number * seconds_apart)
            ledger.append(connection, "steward.link", {}, actor=who, at=at)
        flag_unusual(connection, AccessSettings(), at)


def test_bulk_approvals_are_flagged_once_and_steady_work_is_not(store):
    approve(store, "steady", 60, 16)
    approve(store, "brisk", 19, 1)
    approve(store, ledger.POLICY, 30, 0)
    assert flagged(store) == []
    approve(store, "hasty", 20, 15)
    approve(store, "hasty", 5, 1, NOON + timedelta(minutes=5))
    assert flagged(store) == [("hasty", "bulk_approvals", 20)]

    close_all(store, NOON + timedelta(minutes=6))
    approve(store, "hasty", 19, 1, NOON + timedelta(minutes=7))
    assert flagged(store) == []
    approve(store, "hasty", 1, 1, NOON + timedelta(minutes=8))
    assert flagged(store) == [("hasty", "bulk_approvals", 20)]


@pytest.mark.parametrize(
    "edited",
    [
        "{",
        "[]",
        "{}",
        '{"at": "noon", "actor": "hasty", "action": "steward.link"}',
        '{"at": "2026-03-02T12:00:00", "actor": "hasty", "action": "steward.link"}',
        '{"at": "2026-03-02T12:00:00+00:00", "actor": [], "action": "steward.link"}',
    ],
)
def test_an_edited_ledger_entry_does_not_stop_the_flagging(store, edited):
    approve(store, "hasty", 19, 1)
    with store.write() as connection:
        connection.execute(schema.ledger.update().filter_by(sequence=2).values(entry=edited))
    approve(store, "hasty", 2, 1, NOON + timedelta(minutes=1))
    assert flagged(store) == [("hasty", "bulk_approvals", 20)]


def test_repeated_denials_are_flagged_and_then_counted_afresh(store):
    logbook = Logbook(store)

    def refuse(times, at):
        for _ in range(times):
            logbook.note_refusal(NotAllowedError("No", "ana", Permission.AUDIT), at)
        logbook.flush(None, at)
        return flagged(store)

    assert refuse(9, NOON - timedelta(days=2)) == refuse(9, NOON - timedelta(minutes=1)) == []
    assert refuse(1, NOON) == refuse(30, NOON) == [("ana", "repeated_denials", 10)]
    close_all(store, NOON)
    assert refuse(9, NOON) == []
    assert refuse(1, NOON) == [("ana", "repeated_denials", 10)]
    with store.read() as connection:
        assert [e["actor"] for e in ledger.entries(connection) if e["action"] == "access.denied"] == [
            "ana"
        ] * 3


def test_strangers_cannot_fill_the_store(store):
    analyst, leaked = token(store, "analyst", "ana"), token(store, name="leaked")
    with store.write() as connection:
        revoke_token(connection, "leaked", actor="ada", at=datetime.now(UTC))
    with in_thread(store.home) as api:
        for number in range(40):
            api.get(f"/api/v1/golden/marker{number}", headers=bearer(f"marker{number}"))
            api.get("/api/v1/export", headers=bearer(leaked))
        api.get("/api/v1/reviews", headers=bearer(analyst))
    with store.read() as connection:
        denials, entries = denials_since(connection, NOON.replace(year=2000)), ledger.entries(connection)
        assert token_named(connection, "ana").last_used_at
        assert token_named(connection, "leaked").last_used_at is None
    totals = {(d.who, d.why): sum(o.times for o in denials if o.who == d.who) for d in denials}
    assert totals == {
        ("(unknown)", "no valid token"): 40,
        ("leaked", "revoked token"): 40,
        ("ana", "records"): 1,
    }
    assert len(denials) <= 5  # Three, unless the hour has turned.
    actions = sorted(entry["action"] for entry in entries if not entry["action"].startswith("token."))
    assert actions == ["access.denied", "finding.opened", "finding.opened"]
    assert {found[:2] for found in flagged(store)} == {
        ("(unknown)", "repeated_denials"),
        ("leaked", "revoked_token"),
    }
    assert "marker" not in str([denials, entries])


def test_old_denials_go_and_a_failed_write_loses_none(folder):
    store = folder.store
    logbook, later = Logbook(store), NOON + timedelta(days=401)
    logbook.note_refusal(UnknownCallerError("No"), NOON)
    logbook.flush(None, NOON)
    logbook.note_refusal(UnknownCallerError("No"), later)
    with store.write() as connection:
        connection.exec_driver_sql("alter table assay_denials rename to away")
    with pytest.raises(sa.exc.DBAPIError):
        logbook.flush(None, later)
    with store.write() as connection:
        connection.exec_driver_sql("alter table away rename to assay_denials")
    logbook.flush(None, later)
    with store.read() as connection:
        assert [(denial.hour, denial.times) for denial in denials_since(connection, NOON)] == [(later, 1)]


def test_commands_and_routes_flag_at_once_and_only_an_admin_acknowledges(people):
    people.folder.write("assay.yaml", "access: {bulk_approvals: 2, repeated_denials: 2}")
    sam, kim = (people.token("steward", name, domains=["*"]) for name in ("sam", "kim"))
    analyst, auditor = people.token("analyst", "ana"), people.token("auditor")
    assert people.run(auditor, "access", "activity") == {"denials": [], "unusual": []}
    for item in ("hr", "crm"):
        people.run(sam, "review", "reject", people.items[item])
        people.refusal(analyst, "review", "list")
    with in_thread(people.folder.path / ".assay") as api:
        for other in ("crm:2", "crm:3"):
            api.post("/api/v1/decisions/separate", json={"left": "hr:1", "right": other}, headers=bearer(kim))
    unusual = people.run(auditor, "access", "activity", exits=1)["unusual"]
    assert [finding["details"]["who"] for finding in unusual] == ["sam", "ana", "kim"]

    people.refusal(sam, "access", "acknowledge", unusual[0]["id"], "--reason", "It was me")
    for finding in unusual:
        people.command("access", "acknowledge", finding["id"], "--reason", "A backlog")
    assert people.run(auditor, "access", "activity")["unusual"] == []
