"""`assay access`."""

from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from metadata_assets.access.policy import Grant, Permission
from metadata_assets.cli import golden, tokens
from metadata_assets.cli.context import guard, needs, open_store, open_to_all
from metadata_assets.cli.output import Format, FormatOption, print_json, print_table, say
from metadata_assets.plurals import counted

access_app = typer.Typer(help="Who may do what, and who tried.", no_args_is_help=True)


def register(app: typer.Typer) -> None:
    app.add_typer(tokens.app, name="token")
    app.add_typer(access_app, name="access")
    app.add_typer(golden.app, name="golden")


@access_app.command()
@open_to_all
def explain(
    name: Annotated[str, typer.Argument(help="A token's name, or a user's who has signed in.")],
    action: Annotated[
        str | None, typer.Argument(help=f"{', '.join(each.word for each in Permission)}. Default: each.")
    ] = None,
    subject: Annotated[
        str | None, typer.Argument(help="A source, entity, table, column or review item's number.")
    ] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Tell why a user or a token's holder may or may not. Exits 1 if the action is refused."""
    from metadata_assets.access.explanation import explain_access

    found = explain_access(guard(), name, action, subject, datetime.now(UTC))
    token, answers = found["token"], found["answers"]
    if output is Format.JSON:
        print_json(found)
    elif action:
        (answer,) = answers
        about = f" ({subject})" if subject else ""
        say(f"{name} {'may' if answer['allowed'] else 'may not'} {answer['meaning']}{about}.")
        for reason in answer["reasons"]:
            say(f"  {'yes' if reason['is_met'] else 'NO':<3}  {reason['text']}")
        if answer["masked"]:
            say(f"Masked: {', '.join(f'{column} ({mask})' for column, mask in answer['masked'].items())}.")
    else:
        held = [_in_words(Grant(**grant)) for grant in found["holder"]["grants"]] or ["no role"]
        say(f"{name}: {'; '.join(held)}; {token['state'] if token else 'signs in'}.")
        rows = [
            (a["action"], "yes" if a["allowed"] else "no", " ".join(r["text"] for r in a["reasons"]))
            for a in answers
        ]
        print_table(("action", "may", "why"), rows, text_columns=3)
    raise typer.Exit(int(bool(action) and not answers[0]["allowed"]))


@access_app.command()
@needs(Permission.AUDIT)
def review(output: FormatOption = Format.TEXT) -> None:
    """List who holds what, when they last used it, and what to question."""
    from metadata_assets.access.review import access_review, review_users
    from metadata_assets.config.workspace import Workspace

    now, workspace = datetime.now(UTC), Workspace.load_if_there()
    with open_store().read() as connection:
        holdings = access_review(connection, now)
        members = review_users(connection, workspace.config.server.oidc if workspace else None, now)
    if output is Format.JSON:
        held = [holding.to_json(now) for holding in holdings]
        print_json({"reviewed_at": now, "holdings": held, "users": [each.to_json() for each in members]})
        return
    if members:
        people = [
            (
                user.name,
                ", ".join(user.groups),
                "; ".join(map(_in_words, holder.grants)),
                f"{user.signed_in_at:%F %R}",
                "; ".join(concerns),
            )
            for user, holder, concerns in members
        ]
        print_table(("user", "groups", "holds", "signed in", "to question"), people, text_columns=5)
        questioned = sum(bool(member.concerns) for member in members)
        say(f"{questioned:,} of {counted(len(members), 'user')} to question.\n")
    if holdings:
        rows = [(*tokens.cells(h.token), h.token.created_by or "", "; ".join(h.concerns)) for h in holdings]
        print_table((*tokens.HEADINGS, "given by", "to question"), rows, text_columns=8)
        questioned = sum(bool(holding.concerns) for holding in holdings)
        say(f"{questioned:,} of {counted(len(holdings), 'token')} in force to question. Times are UTC.")
    else:
        say(f"No token is in force. {tokens.NONE_YET}")


@access_app.command()
@needs(Permission.AUDIT)
def activity(
    days: Annotated[int, typer.Option(min=1, max=400, help="How far back to list denials.")] = 7,
    output: FormatOption = Format.TEXT,
) -> None:
    """List denials, and unusual activity. Exits 1 while any is not acknowledged."""
    from metadata_assets.access.activity import KIND
    from metadata_assets.access.logbook import denials_since
    from metadata_assets.store.findings import open_findings

    with open_store().read() as connection:
        denials = denials_since(connection, datetime.now(UTC) - timedelta(days))
        unusual = open_findings(connection, KIND)
    if output is Format.JSON:
        print_json({"denials": [each._asdict() for each in denials], "unusual": list(map(asdict, unusual))})
    else:
        if rows := [(f"{each.hour:%F %R}", each.who, each.why, f"{each.times:,}") for each in denials]:
            print_table(("hour (UTC)", "who", "refused for", "times"), rows, text_columns=3)
        say(f"{counted(sum(each.times for each in denials), 'denial')} in {counted(days, 'day')}.")
        for finding in unusual:
            say(f"{finding.id:>4}  UNUSUAL  {finding.opened_at:%F %R}  {finding.summary}")
        say(
            'Look into each, then: assay access acknowledge ID --reason "…"'
            if unusual
            else "Nothing is flagged."
        )
    raise typer.Exit(int(bool(unusual)))


@access_app.command()
@needs(Permission.ADMINISTER)
def acknowledge(
    number: Annotated[int, typer.Argument(metavar="ID", help="As `assay access activity` lists it.")],
    reason: Annotated[str, typer.Option(help="What you found. It is kept as evidence.")],
    output: FormatOption = Format.TEXT,
) -> None:
    """Close a finding of unusual activity."""
    from metadata_assets.access.findings import acknowledge_activity

    finding = acknowledge_activity(guard(), number, reason, datetime.now(UTC))
    if output is Format.JSON:
        print_json({"acknowledged": finding.id})
    else:
        say(f"Acknowledged: {finding.summary}.")


def _in_words(grant: Grant) -> str:
    domains = f", in {', '.join(grant.domains)}" if grant.domains else ""
    return f"{grant.role}, cleared for {grant.clearance}{domains}"
