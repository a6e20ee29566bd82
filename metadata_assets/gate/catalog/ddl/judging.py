"""From migration files to evidence."""

from collections.abc import Iterator, Mapping, Sequence

from metadata_assets.catalog.changes import Change
from metadata_assets.catalog.facts import Node, Spot
from metadata_assets.gate.catalog.ddl.definitions import redefine
from metadata_assets.gate.catalog.ddl.loading import load_tables
from metadata_assets.gate.catalog.ddl.migration import Break, Migration
from metadata_assets.gate.catalog.ddl.net import Difference, Net
from metadata_assets.gate.catalog.ddl.scripts import Onlooker, Runner, Unapplied, forward_texts
from metadata_assets.gate.catalog.ddl.tables import Slot
from metadata_assets.gate.catalog.files import File
from metadata_assets.gate.catalog.locating import is_placeholder
from metadata_assets.gate.catalog.reach import Bounds, Effect
from metadata_assets.gate.catalog.survey import Seeds, Survey
from metadata_assets.gate.catalog.tags import NewTag
from metadata_assets.gate.evidence import BREAKS, Evidence, Gap, Impact, ProposedChange
from metadata_assets.gate.frozen import short_id
from metadata_assets.gate.outside import ADDED, CHANGED, GONE, RETYPED

Proposed = Mapping[Difference, ProposedChange]


def judge_migrations(
    survey: Survey,
    files: Sequence[File],
    dialect: str | None,
    source: str | None,
    onlooker: Onlooker | None = None,
) -> Evidence:
    graph, texts = survey.graph, forward_texts(files)
    migration = Migration(load_tables(graph, [text for _, text in texts], dialect, source))
    runner = Runner(migration, onlooker)
    for name, text in texts:
        runner.run_file(name, text)
    return _judge(survey, migration, runner.unapplied)


def judge_definition(
    survey: Survey, name: str, file: File, dialect: str | None, source: str | None
) -> Evidence:
    return _judge(survey, *redefine(survey.graph, name, file, dialect, source))


def _judge(survey: Survey, migration: Migration, unapplied: Sequence[Unapplied]) -> Evidence:
    graph = survey.graph
    net = Net(migration)
    proposed = {each: _proposed(survey, migration, each) for each in net.differences()}

    seeds: Seeds = [
        (effect, [change.id])
        for (slot, _, _), change in proposed.items()
        for node in _nodes(survey, slot)
        if (effect := _effect(node, change))
    ]
    breaks = [(each.slot.node, _impact(survey, each, proposed)) for each in migration.breaks]
    seeds += [(Effect(Spot(node, None), CHANGED), impact.causes) for node, impact in breaks if node]

    homes = {each.slot.home for each in proposed}
    views = {s.node: s for s, table in net.before.items() if s.node and table.sql and s.home in homes}
    # PostgreSQL has its say on a view at each statement, and so has the migration on a view that it defines.
    settled = {
        node
        for node, slot in views.items()
        if slot in net.after
        and (net.after[slot].defined_at or (migration.tables.binds_views and not graph.gaps(node)))
    }
    dropped = {slot.node for slot in net.before if slot.node and slot not in net.after}
    beyond = survey.follow(
        seeds, Bounds(dropped, settled), new_tags=list(_new_tags(survey, net, proposed)), mendable=views
    )
    own = Evidence(tuple(proposed.values()), tuple(i for _, i in breaks), gaps=tuple(map(_gap, unapplied)))
    if survey.contracts:
        edits = ((node, change) for each, change in proposed.items() for node in _nodes(survey, each.slot))
        own = own.merged(survey.contracts.of_changes(edits))
    return own.merged(beyond)


def _proposed(survey: Survey, migration: Migration, difference: Difference) -> ProposedChange:
    place = next((migration.places[key] for key in difference.ids if key in migration.places), None)
    owner = survey.graph.dataset(node).owner if (node := difference.slot.node) else None
    return ProposedChange.of(difference.change, owner=owner, **place._asdict() if place else {})


def _nodes(survey: Survey, slot: Slot) -> Iterator[Node]:
    """A dbt project that was harvested without its warehouse has a name of its own for the table."""
    if node := slot.node:
        yield node
        twins = (
            other for other in survey.graph.history.nodes() if other.name.casefold() == node.name.casefold()
        )
        yield from (twin for twin in twins if is_placeholder(twin) and twin != node)


def _effect(node: Node, change: Change) -> Effect | None:
    spot = Spot(node, change.column)
    if change.kind == "type_changed":
        return Effect(spot, RETYPED, change.after) if change.can_break else None
    if change.can_break:
        return Effect(spot, GONE, change.new_name)
    state = {"column_added": ADDED, "logic_changed": CHANGED, "rows_changed": CHANGED}.get(change.kind)
    return Effect(spot, state) if state else None


def _impact(survey: Survey, found: Break, proposed: Proposed) -> Impact:
    slot = found.slot
    blamed = [change for each, change in proposed.items() if not set(each.ids).isdisjoint(found.blamed)]
    own = [change for each, change in proposed.items() if each.slot is slot]
    causes = [change for change in blamed if change.can_break] or blamed or own or proposed.values()
    return Impact(
        slot.label,
        BREAKS,
        tuple(sorted({change.id for change in causes})),
        "view",
        found.message,
        owner=slot.node and survey.graph.dataset(slot.node).owner,
        file=found.place.file,
        line=found.place.line,
        fix=found.fix,
    )


def _new_tags(survey: Survey, net: Net, proposed: Proposed) -> Iterator[NewTag]:
    for (slot, _, _), change in proposed.items():
        table = net.after.get(slot)
        if not (slot.node and table) or change.can_break:
            continue
        for field in (field for field in table.fields if change.column in (None, field.name)):
            spot = Spot(slot.node, field.name)
            effect = Effect(spot, ADDED if change.kind == "column_added" else CHANGED)
            for tag in {tag for origin in field.origins - {spot} for tag in survey.sensitivity.of(origin)}:
                yield NewTag(effect, tag, (change.id,))


def _gap(unapplied: Unapplied) -> Gap:
    doubt, (file, line), text = unapplied
    cause = short_id("statement", text)
    return Gap(doubt.kind, f"{file}:{line}", str(doubt), (cause,), f"{doubt.cure} Or waive {cause}.", file)
