"""What DataHub knows beyond the dbt project, as evidence for the gate."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property

from metadata_assets.gate.evidence import BREAKS, CHANGES, MISSING, STALE, Consumer, Evidence, Gap, TagReach
from metadata_assets.gate.outside import ADDED, GONE, RETYPED, Question, Relation, Touched
from metadata_assets.gate.rules import same_person
from metadata_assets.github.datahub.entities import Entities, Entity, Unknown
from metadata_assets.github.datahub.session import DataHub

_DBT_COMMENT = '"app": "dbt"'


class DataHubOutside:
    """An outage raises `Unavailable` and is no gap, since a gap would be frozen into the commit's run."""

    def __init__(self, datahub: DataHub) -> None:
        self._entities = Entities(datahub)

    def sensitive_tags(self, relations: Sequence[Relation]) -> Mapping[tuple[str, str], Collection[str]]:
        """It gives none, since that would take a call for every table of the project."""
        return {}

    def ask(self, question: Question) -> Evidence:
        by_relation: dict[Relation, list[Touched]] = {}
        for touched in question.touched:
            if touched.state != ADDED or touched.new_tags:
                by_relation.setdefault(touched.relation, []).append(touched)
        parts = [
            part
            for relation, touched in by_relation.items()
            for part in _Table(self._entities, question, relation).evidence(touched)
        ]
        evidence = Evidence().merged(*parts)
        return replace(evidence, consumers=_each_once(evidence.consumers))


class _Table:
    def __init__(self, entities: Entities, question: Question, relation: Relation) -> None:
        self._entities, self._question, self._relation = entities, question, relation
        self._downstream = cache(entities.downstream)
        self._project = {each.name.lower() for each in question.relations}
        self._exposures = {name.lower() for name in question.exposures}

    def evidence(self, touched: Sequence[Touched]) -> Iterator[Evidence]:
        try:
            yield self._changes_with_owners()
            self._readers(None)  # If this is cut short, it is one gap and not one for each column.
        except Unknown as unknown:
            # A table that only gains columns may be new, and then nothing reads it.
            if unknown.kind != MISSING or any(each.state != ADDED for each in touched):
                yield self._gap(unknown, touched)
            return
        for each in touched:
            try:
                yield from self._reach(each)
            except Unknown as unknown:
                yield self._gap(unknown, [each])

    @cached_property
    def _dataset(self) -> Entity:
        return self._entities.dataset(self._relation.name)

    @cached_property
    def _fields(self) -> dict[str, list[str]]:
        return self._entities.fields(self._dataset.urn)

    def _changes_with_owners(self) -> Evidence:
        owner = self._owner_of(self._dataset, ())
        unowned = [c for c in self._question.changes if c.table == self._relation.unique_id and not c.owner]
        return Evidence(changes=tuple(replace(change, owner=owner) for change in unowned if owner))

    def _reach(self, touched: Touched) -> Iterator[Evidence]:
        effect = BREAKS if touched.state in (GONE, RETYPED) else CHANGES
        if touched.column is None:
            reached = dict.fromkeys(self._readers(None), True)
        else:
            paths = self._paths(touched.column, touched.state)
            queries = self._queries(paths) if effect == BREAKS else []
            reached = self._column_readers(paths, {urn for subjects in queries for urn in subjects})
            if queries:
                yield self._usage(touched, len(queries))
        for reader, is_certain in reached.items():
            yield self._about(reader, touched, effect, is_certain)
            for column in reader.columns or [None]:
                for further in self._downstream(reader.urn, column, to_any_depth=True):
                    if not self._is_the_projects(further) and further not in reached:
                        yield self._about(further, touched, CHANGES, is_certain=False)

    def _paths(self, column: str, state: str) -> list[str]:
        if state == ADDED:
            return []
        if self._fields and column.lower() not in self._fields and self._readers(None):
            reason = f"DataHub's schema of it lacks {column}, which the base has"
            raise Unknown(STALE, reason, "Ingest it again, then run the Check again.")
        return self._fields.get(column.lower(), [column])

    def _column_readers(self, paths: Sequence[str], queried: set[str]) -> dict[Entity, bool]:
        """Each with whether it is certain. Column lineage omits filters and joins, which queries show."""
        reached = {reader: True for path in paths for reader in self._readers(path)}
        others = [reader for reader in self._readers(None) if reader not in reached]
        reached |= {reader: True for reader in others if reader.urn in queried}
        # One that has column lineage from other columns only is known not to use this one.
        untraced = [reader for reader in others if reader not in reached]
        for path in (path for paths in self._fields.values() for path in paths):
            untraced = [reader for reader in untraced if reader not in self._readers(path)]
        return reached | dict.fromkeys(untraced, False)

    def _readers(self, path: str | None) -> list[Entity]:
        """Those beyond the project that read the table or field directly, or through its twin."""
        readers, seen, to_ask = [], {self._dataset.urn}, [(self._dataset.urn, path)]
        while to_ask:
            for entity in self._downstream(*to_ask.pop()):
                if entity.urn in seen:
                    continue
                seen.add(entity.urn)
                if self._entities.is_table(entity.urn, {self._relation.name.lower()}):
                    to_ask += [(entity.urn, each) for each in entity.columns or [path]]
                elif not self._is_the_projects(entity):
                    readers.append(entity)
        return readers

    def _is_the_projects(self, entity: Entity) -> bool:
        """One of its models, ephemeral ones too, or exposures, or a job that only builds its tables."""
        if entity.dbt_package == self._question.project:
            return True
        if entity.urn.startswith("urn:li:dashboard:(dbt,") and entity.label.lower() in self._exposures:
            return True
        return all(self._entities.is_table(urn, self._project) for urn in entity.outputs or [entity.urn])

    def _queries(self, paths: Sequence[str]) -> list[tuple[str, ...]]:
        """The subjects of each recorded query, but for dbt's own."""
        found = (query for path in paths for query in self._entities.queries(self._dataset.urn, path))
        return [query.subjects for query in found if _DBT_COMMENT not in query.text]

    def _usage(self, touched: Touched, count: int) -> Evidence:
        """A query has no owner. It is reported to the change's, and a steward signs where there is none."""
        read = f"{self._relation.unique_id}.{touched.column}"
        owners = (change.owner for change in self._question.changes if change.id in touched.causes)
        owner = next(filter(None, owners), None) or self._owner_of(self._dataset, ())
        label = f"{count} recorded {'query' if count == 1 else 'queries'} on {touched.column}"
        usage = Consumer(
            f"queries:{read}", "query", BREAKS, touched.causes, owner, reads=(read,), label=label
        )
        return Evidence(consumers=(usage,))

    def _about(self, entity: Entity, touched: Touched, effect: str, is_certain: bool) -> Evidence:
        table, column, causes = self._relation.unique_id, touched.column, touched.causes
        owner = self._owner_of(entity, causes)
        consumer = Consumer(
            entity.urn,
            entity.kind,
            effect,
            causes,
            owner,
            is_protected=entity.domain in self._entities.datahub.settings.protected_domains,
            is_certain=is_certain,
            reads=(f"{table}.{column}" if column else table,),
            label=entity.label,
        )
        tags = tuple(
            TagReach(tag, entity.urn, table, column or "*", causes, owner) for tag in touched.new_tags
        )
        return Evidence(consumers=() if touched.state == ADDED else (consumer,), tags=tags)

    def _owner_of(self, entity: Entity, causes: Sequence[str]) -> str | None:
        """Of several, one who also owns the change. A domain stands in where there is none."""
        proposers = [change.owner for change in self._question.changes if change.id in causes]
        shared = [owner for owner in entity.owners if any(same_person(owner, each) for each in proposers)]
        return next(iter([*shared, *entity.owners]), entity.domain and f"domain:{entity.domain}")

    def _gap(self, unknown: Unknown, touched: Sequence[Touched]) -> Evidence:
        causes = _union(each.causes for each in touched)
        return Evidence(
            gaps=(Gap(unknown.kind, self._relation.unique_id, str(unknown), causes, unknown.cure),)
        )


def _each_once(consumers: Sequence[Consumer]) -> tuple[Consumer, ...]:
    alike: dict[Consumer, list[Consumer]] = {}
    for consumer in consumers:
        alike.setdefault(replace(consumer, causes=(), reads=()), []).append(consumer)
    return tuple(
        replace(consumer, causes=_union(c.causes for c in group), reads=_union(c.reads for c in group))
        for consumer, group in alike.items()
    )


def _union(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(sorted({item for group in groups for item in group}))
