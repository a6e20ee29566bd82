"""`assay contract`."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import may, needs, open_catalog, open_store, open_to_all, require
from metadata_assets.cli.output import Format, FormatOption, note, print_json, print_table, say, warn
from metadata_assets.errors import InputError
from metadata_assets.plurals import counted

if TYPE_CHECKING:
    from metadata_assets.config.document import Document
    from metadata_assets.config.workspace import Workspace
    from metadata_assets.contracts.binding import Bound
    from metadata_assets.contracts.comparison import Difference
    from metadata_assets.contracts.model import Contract
    from metadata_assets.contracts.state import ContractState
    from metadata_assets.store.database import Store

app = typer.Typer(help="Data contracts in the Open Data Contract Standard.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(help="A contract's id or name.")]
Reference = Annotated[str, typer.Argument(help="A file, a contract, or CONTRACT@VERSION.")]
_EMPTY = (
    "There are no contracts. `assay contract draft TABLE` writes one, and `assay contract import` adds it."
)


def register(parent: typer.Typer) -> None:
    parent.add_typer(app, name="contract")


@app.command("import")
@needs(Permission.OPERATE)
def import_(
    files: Annotated[list[Path], typer.Argument(help="Contracts in YAML or JSON, or folders of them.")],
    output: FormatOption = Format.TEXT,
) -> None:
    """Add contracts, or new versions of them. Lists what changed, and each term that is not enforced."""
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.contracts import reports
    from metadata_assets.contracts.binding import bind
    from metadata_assets.contracts.files import read_files
    from metadata_assets.contracts.registry import import_files
    from metadata_assets.hub.contract_checks import review_findings

    if not (found := read_files(files)):
        raise InputError(f"{files[0]}: holds no YAML or JSON file.")
    (store, workspace), actor = _open(), require(Permission.OPERATE)
    with store.write() as connection:
        imported = import_files(connection, found, actor=actor, at=datetime.now(UTC))
    review_findings(workspace, store)
    with store.read() as connection:
        graph = Graph(connection)
        bound = [bind(graph, each.file.contract, workspace) for each in imported]
        tables = [{b.object.name: b.node and graph.label(b.node) for b in objects} for objects in bound]
    if output is Format.JSON:
        print_json({"contracts": list(map(reports.import_json, imported, tables))})
        return
    for each, objects, labels in zip(imported, bound, tables, strict=True):
        contract, document = each.file
        verb = "Imported" if each.is_new else "Already there:"
        say(f"{verb} {contract.title} {contract.version} ({contract.status})")
        if each.current.version != contract.version:
            say(f"  Version {each.current.version} stays in force.")
        elif not contract.is_binding:
            say("  It blocks nothing until its `status` is active.")
        _say_tables(objects, labels)
        if each.difference:
            _say_difference(each.difference)
        _say_unenforced(contract, document)


@app.command("list")
@needs(Permission.READ)
def list_(output: FormatOption = Format.TEXT) -> None:
    """List the contracts, and whether each is kept."""
    from metadata_assets.contracts import reports

    states = _states(*_open())
    if output is Format.JSON:
        print_json({"contracts": [reports.state_json(each, with_terms=False) for each in states]})
    elif not states:
        say(_EMPTY)
    else:
        rows = [
            (s.name, s.version, s.status, s.state, f"{s.kept:,} of {len(s.outcomes):,}", f"{s.unenforced:,}")
            for s in states
        ]
        print_table(("contract", "version", "status", "state", "terms kept", "not enforced"), rows, 4)


@app.command()
@needs(Permission.READ)
def show(
    name: Annotated[str, typer.Argument(help="A contract's id or name, perhaps with @VERSION.")],
    original: Annotated[bool, typer.Option("--original", help="Print the file as it was imported.")] = False,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show a contract's versions, how each term stands, and the terms that are not enforced."""
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.contracts import reports
    from metadata_assets.contracts.registry import find_version, history, is_removed, original_text
    from metadata_assets.contracts.state import state_of

    store, workspace = _open()
    with store.read() as connection:
        version = find_version(connection, name)
        contract = version.contract
        if original:
            text = original_text(connection, version)
            print_json({"original": text}) if output is Format.JSON else say("\n".join(text.splitlines()))
            return
        state, versions = state_of(Graph(connection), contract, workspace), history(connection, contract.id)
        removed = is_removed(connection, contract.id)
    if output is Format.JSON:
        lists = {
            "versions": list(map(reports.version_json, versions)),
            "unenforced": reports.unenforced_json(contract),
        }
        print_json(reports.state_json(state, with_terms=True) | lists | {"removed": removed})
        return
    say(f"{_headline(state)}{' It has been removed.' * removed}")
    say(f"  Owner {state.owner or 'unknown'}. Tables: {', '.join(state.tables) or 'none found'}.")
    say("  Versions")
    for each in versions:
        imported = f"imported {each.imported_at:%Y-%m-%d %H:%M} UTC by {each.imported_by}"
        say(f"    {each.version}  {each.status}  {imported}")
    say("  Terms")
    for outcome in state.outcomes:
        say(f"    {outcome.state:<12}  {outcome.explain()}")
    _say_unenforced(contract)


@app.command()
@open_to_all
def diff(
    before: Reference,
    after: Annotated[
        str | None, typer.Argument(help="The same. Without it, the first is the newer one.")
    ] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Classify what a new version changes. Exits with 1 if its number understates that."""
    from metadata_assets.contracts import reports
    from metadata_assets.contracts.comparison import compare_contracts

    newer = _contract(after or before)
    difference = compare_contracts(_contract(before) if after else _earlier(newer), newer)
    if output is Format.JSON:
        print_json(reports.difference_json(difference))
    else:
        _say_difference(difference, indent="")
    raise typer.Exit(1 if difference.is_understated else 0)


@app.command()
@needs(Permission.READ)
def draft(
    tables: Annotated[list[str], typer.Argument(help="Tables in the catalog.")],
    out: Annotated[Path | None, typer.Option(help="A new file to write. Default: stdout.")] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Write a first contract from what the catalog knows of some tables."""
    from metadata_assets.catalog.graph import Graph
    from metadata_assets.catalog.lookup import Lookup
    from metadata_assets.contracts.draft import as_yaml, draft_contract

    store, workspace = open_catalog()
    with store.read() as connection:
        graph = Graph(connection)
        contract = draft_contract(graph, list(map(Lookup(graph).table, tables)), workspace)
    if out:
        try:
            with out.open("x", encoding="utf-8") as file:
                file.write(as_yaml(contract))
        except OSError as error:
            raise InputError(
                f"{out}: cannot be written: {error.strerror}. Give --out another file."
            ) from None
    if output is Format.JSON:
        print_json(contract)
    elif not out:
        say(as_yaml(contract).rstrip("\n"))
    note(f"Add your terms, set `status: active`, and run `assay contract import {out or 'FILE'}`.")


@app.command()
@needs(Permission.OPERATE)
def check(
    name: Annotated[str | None, typer.Argument(help="A contract's id or name. Default: all.")] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Harvest the contracts' sources and check each term. Exits with 1 unless all are kept."""
    from metadata_assets.contracts import reports
    from metadata_assets.contracts.model import RETIRED
    from metadata_assets.contracts.outcomes import KEPT
    from metadata_assets.contracts.registry import find_version
    from metadata_assets.hub.contract_checks import check_now

    store, workspace = _open()
    with store.read() as connection:
        only = [find_version(connection, name).contract.id] if name else None
    check_now(workspace, store, only)
    states = [s for s in _states(store, workspace) if s.status != RETIRED and (not only or s.id in only)]
    if not states:
        raise InputError(f"{name} is retired or removed, so there is nothing to check." if name else _EMPTY)
    if output is Format.JSON:
        print_json({"contracts": [reports.state_json(each, with_terms=True) for each in states]})
    for state in states if output is Format.TEXT else ():
        say(_headline(state))
        for outcome in state.outcomes:
            if outcome.state != KEPT and not outcome.is_knock_on:
                say(f"  {outcome.state:<12}  {outcome.explain()}")
    raise typer.Exit(0 if all(state.state == KEPT for state in states) else 1)


@app.command()
@needs(Permission.OPERATE)
def remove(name: Name, reason: Annotated[str, typer.Option(help="Why. The ledger holds its hash.")]) -> None:
    """Stop enforcing a contract. Its versions are kept."""
    from metadata_assets.contracts.registry import remove_contract
    from metadata_assets.hub.contract_checks import review_findings

    if not reason.strip():
        raise InputError("Give a --reason.")
    (store, workspace), actor = _open(), require(Permission.OPERATE)
    with store.write() as connection:
        contract = remove_contract(connection, name, reason, actor=actor, at=datetime.now(UTC))
    review_findings(workspace, store)
    say(f"Removed {contract.title}. Importing it again brings it back.")


def _open() -> tuple[Store, Workspace | None]:
    from metadata_assets.hub.contract_checks import follow_files

    store, workspace = open_catalog()
    if may(Permission.OPERATE):
        warn(*follow_files(workspace, store))
    return store, workspace


def _states(store: Store, workspace: Workspace | None) -> list[ContractState]:
    from metadata_assets.contracts.state import contract_states

    with store.read() as connection:
        return contract_states(connection, workspace, only_binding=False)


def _contract(reference: str) -> Contract:
    """Two files are compared without a store."""
    from metadata_assets.contracts.files import is_file_name, read_file
    from metadata_assets.contracts.registry import find_version

    if is_file_name(reference):
        return read_file(Path(reference)).contract
    require(Permission.READ)
    with open_store().read() as connection:
        return find_version(connection, reference).contract


def _earlier(newer: Contract) -> Contract:
    from metadata_assets.contracts.registry import baseline

    require(Permission.READ)
    with open_store().read() as connection:
        if found := baseline(connection, newer):
            return found
    raise InputError(f"No earlier version of {newer.title} has been imported. Name two versions or files.")


def _headline(state: ContractState) -> str:
    from metadata_assets.contracts.outcomes import Tally

    unenforced = f" {counted(state.unenforced, 'more term')} not enforced." if state.unenforced else ""
    tally = Tally.of(state.outcomes)
    return f"{state.name} {state.version} ({state.status}) is {state.state}: {tally}.{unenforced}"


def _say_tables(objects: Sequence[Bound], labels: dict[str, Any]) -> None:
    say(f"  Tables found: {sum(map(bool, labels.values())):,} of {len(labels):,}")
    for each in objects:
        say(f"    {each.object.name}: {labels[each.object.name] or each.why_unbound}")


def _say_difference(difference: Difference, indent: str = "  ") -> None:
    say(f"{indent}{counted(len(difference.changes), 'change')} since {difference.before}")
    for change in difference.changes:
        weight = "breaking" if change.breaking else "harmless" if change.is_classified else "unknown"
        say(f"{indent}  {weight:<8}  {change.kind:<19}  {change.describe_with_confidence()}")
    say(f"{indent}{difference.verdict()}")


def _say_unenforced(contract: Contract, document: Document | None = None) -> None:
    from metadata_assets.contracts.reports import unenforced_json

    if listed := unenforced_json(contract, document):
        say(f"  Not enforced: {counted(len(listed), 'term')}")
    for each in listed:
        what = " ".join(filter(None, (each["subject"], f"[{each['term']}]")))
        say(f"    {each['line'] or each['place']}  {what}: {each['reason']}")
