"""The App's verdicts in an audit pack."""

from datetime import timedelta

from metadata_assets.evidence.observed import observing
from metadata_assets.evidence.period import Period
from metadata_assets.evidence.verification import verify_store
from metadata_assets.gate.catalog.runs import record_run, stored_decision
from metadata_assets.store.github_schema import runs


def test_its_verdicts_are_evidence_that_the_ledger_vouches_for(app, github):
    app.propose()
    app.settle()
    github.review(1, "fiona")
    app.settle()
    store = app.folder.store
    with observing(store, None, Period.recent(app.clock() + timedelta(1))) as observed:
        assert observed.verification.problems == []
        own = observed.judgements
    assert [each.name for each in own] == ["GitHub verdict 1 (gate run 1)", "GitHub verdict 2 (gate run 2)"]
    assert [(each.verdict, each.approvers) for each in own] == [("blocked", ()), ("pass", ("github:fiona",))]
    assert own[1].proposal.startswith("acme/shop#1") and own[1].evidence.hash == own[1].evidence_hash

    with store.write() as connection:
        connection.execute(runs.update().values(evidence="{}"))
    assert "GitHub verdict 2 disagrees with the ledger." in verify_store(store).problems


def test_the_same_verdict_from_the_command_is_listed_apart(app):
    app.propose()
    app.settle()
    store = app.folder.store
    with store.write() as connection:
        record_run(connection, stored_decision(connection, 1), "a branch", days=1)
    with observing(store, None, Period.recent(app.clock() + timedelta(1))) as observed:
        assert [each.name for each in observed.judgements] == ["GitHub verdict 1 (gate run 1)", "gate run 2"]
