"""Publishes to one configured target, and keeps the record of it: the ledger and the target's finding."""

from contextlib import ExitStack, closing, nullcontext
from datetime import UTC, datetime

import sqlalchemy as sa
from filelock import Timeout

from metadata_assets.catalog.declarations import declare_if_changed
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.publish.drawing import draw, narrowed, unmatched
from metadata_assets.publish.http import Http
from metadata_assets.publish.picture import Picture
from metadata_assets.publish.sync import Outcome, sync
from metadata_assets.publish.targets import make_target
from metadata_assets.store import ledger
from metadata_assets.store.database import Store
from metadata_assets.store.findings import Concern, Finding, is_reconciled, reconcile
from metadata_assets.store.hashing import hash_value
from metadata_assets.store.rehearsal import rehearsal

KIND = "publishing"


def publish(
    store: Store,
    workspace: Workspace,
    name: str,
    *,
    actor: str = ledger.POLICY,
    dry_run: bool = False,
    allow_removals: bool = False,
    resend: bool = False,
) -> Outcome:
    """Whatever is wrong with the target or its settings is told in the outcome, and not raised."""
    settings = workspace.config.publish[name]
    destination = hash_value(settings.destination)
    with ExitStack() as held, closing(Http(settings)) as http:
        try:
            # The picture is drawn under the lock, so that an older one never follows a newer.
            if not dry_run:
                held.enter_context(
                    store.lock(f"publish-{destination[:16]}").acquire(settings.timeout_seconds)
                )
        except Timeout:
            # The finding is the other run's to keep.
            return Outcome(stopped="Another run is publishing to it. Try again when that has ended")
        try:
            whole = _picture(store, workspace, dry_run=dry_run)
            picture, target = narrowed(whole, settings.include, settings.exclude), make_target(settings, http)
            options = {"dry_run": dry_run, "allow_removals": allow_removals, "resend": resend}
            outcome = sync(store, settings, target, picture, **options)
            outcome.warnings += [
                f'{workspace.document.where("publish", name, key)}: "{pattern}" under {key} matches no table.'
                for key in ("include", "exclude")
                for pattern in unmatched(whole, getattr(settings, key))
            ]
        except InputError as error:
            outcome = Outcome(stopped=str(error), is_bad_input=True)
        except Exception as error:  # A vendor's SDK may raise anything, and none of it may stop the hub.
            outcome = Outcome(stopped=f"{type(error).__name__}: {http.scrubbed(str(error))}")
        if not dry_run:
            with store.write() as connection:
                _note_in_ledger(connection, name, destination, outcome, actor)
                _reconcile(connection, name, settings.owner, outcome)
            withdraw_findings(store, workspace)
    return outcome


def trouble(name: str, outcome: Outcome) -> str | None:
    """Why the target is not up to date, in a few sentences."""
    failed = [step for step in outcome.steps if step.status == "failed"]
    reasons = [outcome.stopped] if outcome.stopped else []
    if failed:
        first = f"the {failed[0].change.item.ref.kind} {failed[0].change.label}: {failed[0].reason}"
        reasons.append(
            f"It refused {first}" if len(failed) == 1 else f"It refused {len(failed)} items, first {first}"
        )
    if outcome.held:
        reasons.append(
            f"Only additions are sent, because {outcome.held}. "
            f"If that is meant, run `assay publish {name} --allow-removals`"
        )
    sentences = " ".join(f"{reason.removesuffix('.')}." for reason in reasons)
    return f"{name} is not up to date. {sentences}" if reasons else None


def withdraw_findings(store: Store, workspace: Workspace) -> None:
    """Closes those of targets that are no longer configured."""

    def is_gone(finding: Finding) -> bool:
        return finding.key not in workspace.config.publish

    with store.read() as connection:
        if is_reconciled(connection, KIND, [], is_gone):
            return
    with store.write() as connection:
        reconcile(connection, KIND, [], at=datetime.now(UTC), scope=is_gone, is_withdrawn=is_gone)


def _picture(store: Store, workspace: Workspace, *, dry_run: bool) -> Picture:
    """A dry run must see what assay.yaml now says, and leave no trace of that."""
    with rehearsal(store) if dry_run else nullcontext(store) as current:
        declare_if_changed(current, workspace)
        with current.read() as connection:
            return draw(connection, store.home, workspace)


def _note_in_ledger(
    connection: sa.Connection, name: str, destination: str, outcome: Outcome, actor: str
) -> None:
    if done := [(s.change.action, s.change.item.ref) for s in outcome.steps if s.status == "done"]:
        details = {"target": name, "destination": destination, "changes_hash": hash_value(done)}
        ledger.append(
            connection, "publish.sent", {**details, **outcome.counts}, actor=actor, at=datetime.now(UTC)
        )


def _reconcile(connection: sa.Connection, name: str, owner: str | None, outcome: Outcome) -> None:
    # Never an error, which would block.
    summary = trouble(name, outcome)
    concerns = [Concern(name, name, "warning", owner, summary, {"target": name})] if summary else []
    reconcile(connection, KIND, concerns, at=datetime.now(UTC), scope=lambda finding: finding.key == name)
