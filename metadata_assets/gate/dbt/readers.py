"""Tests, unit tests and semantic models that are left referring to something gone."""

from collections.abc import Iterator, Mapping

from metadata_assets.gate.dbt.breaks import Inspection, broken, uses_lost_column
from metadata_assets.gate.dbt.delta import Delta, Inputs, union
from metadata_assets.gate.dbt.doubts import unreadable
from metadata_assets.gate.dbt.pairing import Pair
from metadata_assets.gate.dbt.text import Excerpt, names_in
from metadata_assets.gate.dbt.versions import Versions
from metadata_assets.gate.evidence import Gap, Impact
from metadata_assets.lineage.dbt import DbtNode
from metadata_assets.lineage.dbt.project import DbtReader


def inspect_readers(pair: Pair, versions: Versions, deltas: Mapping[str, Delta]) -> Iterator[Impact | Gap]:
    earlier = {reader.unique_id: reader for reader in pair.base.readers}
    for reader in pair.head.readers:
        inputs = Inputs(reader.depends_on, deltas)
        if not inputs.deltas:
            continue
        old = earlier.get(reader.unique_id)
        is_same = old and (old.raw_code, old.mentions) == (reader.raw_code, reader.mentions)
        node = _as_node(reader, old if old and is_same and not reader.compiled_sql else reader)
        if found := list(_in_yaml(node, reader, pair, inputs)):
            yield from dict.fromkeys(found)
        elif inputs.gone and (node.compiled_sql or node.raw_code):
            yield from _in_sql(node, pair, versions, inputs)


def _as_node(reader: DbtReader, compiled: DbtReader) -> DbtNode:
    return DbtNode(
        *(reader.unique_id, reader.kind, reader.unique_id, None, None, reader.unique_id),
        depends_on=reader.depends_on,
        compiled_sql=compiled.compiled_sql,
        inlined_ctes=compiled.inlined_ctes,
        language="sql",
        path=reader.path,
        raw_code=reader.raw_code,
    )


def _in_yaml(node: DbtNode, reader: DbtReader, pair: Pair, inputs: Inputs) -> Iterator[Impact]:
    for table in sorted(pair.removed.intersection(inputs.deltas)):
        yield broken(node, f"it reads {table}, which is gone", inputs.deltas[table].moved, "Remove it too.")
    for table, text in reader.mentions:
        for name in sorted({text.lower(), *names_in(text)}):
            if (table, name) in inputs.gone:
                yield uses_lost_column(node, table, name, inputs.deltas[table], Excerpt(None, text))


def _in_sql(node: DbtNode, pair: Pair, versions: Versions, inputs: Inputs) -> Iterator[Impact | Gap]:
    """A test feeds nothing, so one that does not even spell a lost name need not be understood."""
    names = names_in(node.compiled_sql or node.raw_code.replace("'", " "))
    causes = union(why for (_, name), why in inputs.gone.items() if name in names)
    if not causes:
        return
    reading = versions.read_in_head(node)
    if problem := reading.problem if node.compiled_sql else "the test is not compiled in this manifest":
        yield unreadable(node, problem, causes)
        return
    # With no change to blame for other faults, only uses of what is gone are found.
    inputs.reshaped = set()
    inspection = Inspection(pair, versions, None, reading, inputs)
    yield from (*inspection.unresolved_names(), *inspection.guessed_names())
