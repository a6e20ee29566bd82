"""What a change reaches in the catalog, as evidence."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from metadata_assets.catalog.facts import Node, Spot
from metadata_assets.catalog.graph import Graph
from metadata_assets.gate.catalog.golden import is_golden
from metadata_assets.gate.catalog.reach import Effect, Reach, Use
from metadata_assets.gate.evidence import BREAKS, CHANGES, MISSING, Consumer, Evidence, Gap, Impact
from metadata_assets.gate.outside import ADDED, GONE

_PROTECTED_KINDS = ("regulatory_report",)


def evidence_of(reach: Reach, mendable: Collection[Node] = ()) -> Evidence:
    """The change could mend the `mendable` tables itself, so no sign-off excuses breaking them."""
    graph = reach.graph
    by_reader: dict[Node, list[Use]] = defaultdict(list)
    for use in reach.uses:
        if use.effect.state != ADDED:
            by_reader[use.reader].append(use)
    changed: dict[Node, list[Effect]] = defaultdict(list)
    for effect in reach.causes:
        if effect.state != ADDED and effect.spot.node in by_reader:
            changed[effect.spot.node].append(effect)

    breaking = [use for use in reach.uses if use.reader.is_dataset and use.effect.can_break]
    return Evidence(
        impacts=(
            *(
                _break(reach, use, is_outside=use.reader not in mendable)
                for use in breaking
                if use.is_known and not use.only_passes_on
            ),
            *(_change(reach, node, effects) for node, effects in changed.items()),
        ),
        consumers=(
            *(c for node, uses in by_reader.items() for c in _consumer(reach, node, uses)),
            *(
                _golden(reach, n, by_reader[n], effects)
                for n, effects in changed.items()
                if is_golden(graph, n)
            ),
        ),
        gaps=tuple(_untraced(reach, use) for use in breaking if not use.is_known),
    )


def causes_of(reach: Reach, effects: Iterable[Effect]) -> tuple[str, ...]:
    return tuple(sorted({cause for effect in effects for cause in reach.causes[effect]}))


def _break(reach: Reach, use: Use, *, is_outside: bool) -> Impact:
    graph, (spot, state, to) = reach.graph, use.effect
    table = graph.dataset(use.reader)
    jobs = [job.name for said in graph.derivations(use.reader) if (job := graph.job(said.witness))]
    who = next((f"the job {name}" for name in jobs if name != table.label), "it")
    renamed = state == GONE and to
    what = f"is renamed to {to}" if renamed else "is gone" if state == GONE else "changes its type"
    outputs = sorted({link.target_column for link in use.links if link.target_column and spot.column})
    expressions = (graph.expression(Spot(use.reader, column)) for column in outputs)
    return Impact(
        table.label,
        BREAKS,
        causes_of(reach, [use.effect]),
        table.kind,
        f"{who} reads {graph.spot_label(spot)}, which {what}",
        tuple(outputs),
        table.owner,
        expression=next(filter(None, expressions), None),
        fix=f"Replace {spot.column or graph.label(spot.node)} with {to} in {table.label}."
        if renamed
        else None,
        is_outside=is_outside,
    )


def _change(reach: Reach, node: Node, effects: Collection[Effect]) -> Impact:
    table, columns = reach.graph.dataset(node), {effect.spot.column for effect in effects}
    listed = () if None in columns else tuple(sorted(map(str, columns)))
    causes = causes_of(reach, effects)
    return Impact(
        table.label, CHANGES, causes, table.kind, columns=listed, owner=table.owner, is_outside=True
    )


def _reads(graph: Graph, effects: Iterable[Effect]) -> tuple[str, ...]:
    return tuple(sorted({graph.spot_label(effect.spot) for effect in effects}))


def _consumer(reach: Reach, node: Node, uses: Collection[Use]) -> Iterator[Consumer]:
    if not (known := reach.graph.consumer(node)):
        return
    for effect in (BREAKS, CHANGES):
        if met := [use for use in uses if use.effect.can_break == (effect == BREAKS)]:
            yield Consumer(
                node.name,
                known.kind,
                effect,
                causes_of(reach, (use.effect for use in met)),
                known.owner,
                is_protected=known.kind in _PROTECTED_KINDS,
                is_certain=any(use.is_known and use.effect.state == GONE for use in met),
                reads=_reads(reach.graph, (use.effect for use in met)),
            )


def _golden(reach: Reach, node: Node, uses: Collection[Use], effects: Collection[Effect]) -> Consumer:
    table, reads = reach.graph.dataset(node), _reads(reach.graph, (use.effect for use in uses))
    causes = causes_of(reach, effects)
    return Consumer(table.label, "golden_table", CHANGES, causes, table.owner, is_protected=True, reads=reads)


def _untraced(reach: Reach, use: Use) -> Gap:
    graph = reach.graph
    owner = graph.dataset(use.reader).owner or "its owner"
    why = "".join(f" ({gap.rstrip('.')})" for gap in graph.gaps(use.reader)[:1])
    return Gap(
        MISSING,
        graph.label(use.reader),
        f"it may use {graph.spot_label(use.effect.spot)}, and its column lineage is not known{why}",
        causes_of(reach, [use.effect]),
        f"Supply its column lineage, or ask {owner} and waive the change.",
    )
