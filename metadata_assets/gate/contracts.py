"""What a proposed change does to data contracts. It needs no catalog: a dbt project's names may be enough."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from metadata_assets.catalog.changes import Change
from metadata_assets.config.document import dotted
from metadata_assets.contracts.binding import Bound
from metadata_assets.contracts.comparison import compare_contracts
from metadata_assets.contracts.files import ContractFile
from metadata_assets.contracts.model import Contract, Property, SchemaObject, Term, version_order
from metadata_assets.contracts.types import keeps_type
from metadata_assets.gate.evidence import AMBIGUOUS, CHANGES, Breach, Consumer, Evidence, Gap
from metadata_assets.gate.frozen import short_id
from metadata_assets.gate.outside import ADDED, CHANGED, GONE, Question, Relation

CONSUMER_KIND = "contract"
_NAMED_CHANGES = 3


class Alteration(NamedTuple):
    """What happens to a table, whether it was edited or lies below an edit."""

    change: Change
    causes: tuple[str, ...]


def with_proposals(
    current: Iterable[Contract], proposed: Iterable[ContractFile]
) -> tuple[list[Contract], list[Breach]]:
    """A new version replaces the one in force only if its number admits to what it changes."""
    by_id, breaches = {contract.id: contract for contract in current if contract.is_binding}, []
    for contract, document in sorted(proposed, key=lambda file: version_order(file.contract.version)):
        before = by_id.get(contract.id)
        if not contract.is_binding or (
            before and version_order(contract.version) < version_order(before.version)
        ):
            continue
        if before and (difference := compare_contracts(before, contract)).is_understated:
            worst = [change for change in difference.changes if change.breaking] or difference.changes
            breach = Breach(
                before.title,
                before.version,
                before.hash,
                f"its next version is misnumbered: {'; '.join(c.describe() for c in worst[:_NAMED_CHANGES])}",
                f"Call it {difference.due} in place of {contract.version}, or restore those terms.",
                (short_id("contract", contract.hash),),
                owner=before.owner,
                file=f"{document.path.name}:{document.line_of(('version',))}",
            )
            breaches.append(breach)
        else:
            by_id[contract.id] = contract
    return list(by_id.values()), breaches


def judge(bound: Bound, alterations: Collection[Alteration], doubt: str | None = None) -> Evidence:
    """`doubt` says why the altered table may not be the contract's. A breach is then a gap."""
    contract, promised = bound.contract, bound.object
    cure = f"Keep that promise, or first import a major version of {contract.title} that no longer makes it."
    breaches = [
        Breach(
            contract.title,
            contract.version,
            contract.hash,
            f"{change.describe()}, and {dotted(broken.place)} promises {_promise(promised, broken, change)}",
            cure,
            causes,
            change.table,
            contract.owner,
        )
        for change, causes in alterations
        if (broken := _broken_by(promised, change))
    ]
    if doubt:
        cure = f"Name the table of {promised.name} under `contracts.bindings` in assay.yaml."
        reason = f"the change may break the contract {contract.title}, as {doubt}"
        return Evidence(
            gaps=tuple(Gap(AMBIGUOUS, each.table, reason, each.causes, cure) for each in breaches)
        )
    return Evidence(breaches=tuple(breaches), consumers=tuple(_at_stake(bound, alterations)))


class ContractsByName:
    """For the schema objects that no catalog has a table for."""

    def __init__(self, unbound: Sequence[Bound]) -> None:
        self._unbound = unbound

    def sensitive_tags(self, relations: Sequence[Relation]) -> Mapping[tuple[str, str], Collection[str]]:
        return {}

    def ask(self, question: Question) -> Evidence:
        altered, parts = alterations_of(question), []
        for bound in self._unbound:
            meant = _relations_of(bound, {*question.relations, *altered}, question.relations)
            doubt = f"{bound.object.name} could be any of {', '.join(sorted(each.name for each in meant))}"
            parts += [
                judge(bound, altered.get(each, ()), doubt if len(meant) > 1 else None) for each in meant
            ]
        return Evidence().merged(*parts)


def alterations_of(question: Question) -> dict[Relation, list[Alteration]]:
    found: dict[Relation, list[Alteration]] = defaultdict(list)
    for each in question.touched:
        table, column = each.relation.unique_id, each.column
        causes = [change for change in question.changes if change.id in each.causes]
        own = [change for change in causes if change.table == table and _is_same(change.column, column)]
        if each.state == ADDED:
            continue
        if each.state == GONE and column:
            changes = [
                Change("column_renamed" if each.new_name else "column_removed", table, column, each.new_name)
            ]
        elif each.state == GONE:
            changes = [*causes]
        elif each.state == CHANGED:
            changes = [Change("logic_changed" if column else "rows_changed", table, column), *own]
        else:
            retyped = [change for change in own or causes if change.kind == "type_changed"]
            changes = [Change("type_changed", table, column, before=c.before, after=c.after) for c in retyped]
        found[each.relation] += [Alteration(change, each.causes) for change in changes]
    return found


def _relations_of(bound: Bound, known: Collection[Relation], built: Collection[Relation]) -> list[Relation]:
    """The longest ending of a name that fits. A base that was compiled for CI fits only the last part."""
    names = [name.casefold().split(".") for name in bound.names]
    for ending in sorted(
        (parts[cut:] for parts in names for cut in range(len(parts))), key=len, reverse=True
    ):
        if found := [r for r in known if r.name.casefold().split(".")[-len(ending) :] == ending]:
            return [each for each in found if each in built] or found
    return []


def _broken_by(promised: SchemaObject, change: Change) -> SchemaObject | Property | Term | None:
    if change.kind in ("table_removed", "table_renamed"):
        return promised
    column = promised.property_of(change.column)
    if change.kind in ("column_removed", "column_renamed") and not change.is_only_case:
        return column or next(iter(promised.terms_on(str(change.column))), None)
    if column and change.kind == "type_changed" and (column.logical_type or column.physical_type):
        is_kept = keeps_type(column, change.after)
        is_harmless = is_kept or (is_kept is None and change.after and not change.can_break)
        return None if is_harmless else column
    is_loosened = change.kind == "nullability_changed" and change.after == "nullable"
    return column if is_loosened and column and promised.forbids_nulls(column.column) else None


def _promise(promised: SchemaObject, broken: SchemaObject | Property | Term, change: Change) -> str:
    if isinstance(broken, SchemaObject):
        return "that table"
    if isinstance(broken, Term):
        return f"[{broken.describe()}]"
    if change.kind == "type_changed":
        return f"the type {broken.physical_type or broken.logical_type}"
    if change.kind == "nullability_changed":
        return "no null values"
    terms = "; ".join(dict.fromkeys(term.describe() for term in promised.terms_on(broken.column)))
    return f"that column [{terms}]" if terms else "that column"


def _at_stake(bound: Bound, alterations: Iterable[Alteration]) -> Iterator[Consumer]:
    """Whether new values keep a term shows only once they are built. Till then the contract is a consumer."""
    contract, promised = bound.contract, bound.object
    reached = [
        (change, causes)
        for change, causes in alterations
        if change.kind in ("logic_changed", "rows_changed")
        if (promised.terms_on(change.column) if change.column else promised.terms)
    ]
    if reached:
        causes = tuple(sorted({cause for _, causes in reached for cause in causes}))
        reads = tuple(
            sorted({".".join(filter(None, (change.table, change.column))) for change, _ in reached})
        )
        name, label = f"{CONSUMER_KIND}.{contract.id}", f"{contract.title} {contract.version}"
        yield Consumer(name, CONSUMER_KIND, CHANGES, causes, contract.owner, reads=reads, label=label)


def _is_same(one: str | None, other: str | None) -> bool:
    return (one or "").casefold() == (other or "").casefold()
