"""Why a model no longer builds. Only what worked in the base counts: an old fault is not this change's."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from metadata_assets.errors import did_you_mean
from metadata_assets.gate.dbt.configs import columns_in_config
from metadata_assets.gate.dbt.delta import Causes, Delta, Inputs, listed, union
from metadata_assets.gate.dbt.doubts import FAILS_TO_BIND, GIVE_CATALOG, contradicted, doubts_about
from metadata_assets.gate.dbt.edits import is_other_sort
from metadata_assets.gate.dbt.incremental import blocks_of
from metadata_assets.gate.dbt.pairing import Pair
from metadata_assets.gate.dbt.text import Excerpt, find_use, names_in, without_comments, word
from metadata_assets.gate.dbt.versions import Reading, Versions, is_partly_known
from metadata_assets.gate.evidence import AMBIGUOUS, BREAKS, Gap, Impact
from metadata_assets.lineage.dbt import DbtNode

# These never bind a CTE that nothing selects from. Of the others, PostgreSQL is known to.
_SKIP_DEAD_CTES = ("duckdb", "sqlite")
_ALLOW_NAMESAKES = ("duckdb", "sqlite")


def broken(node: DbtNode, message: str, causes: Causes, fix: str, excerpt: Excerpt | None = None) -> Impact:
    line, expression = excerpt or Excerpt()
    place = {"owner": node.owner, "file": node.path, "line": line, "expression": expression, "fix": fix}
    return Impact(node.unique_id, BREAKS, listed(causes), node.resource_type, message, **place)  # type: ignore[arg-type]


def uses_lost_column(
    node: DbtNode, table: str, column: str, lost: Delta, excerpt: Excerpt, subject: str = "it"
) -> Impact:
    causes, new_name = lost.gone[column.lower()], lost.renamed.get(column.lower())
    if not new_name:
        fix = f"Stop using {column}, or keep it in {lost.lost_in.get(column.lower(), table)}."
        return broken(node, f"{subject} uses {table}.{column}, which is gone", causes, fix, excerpt)
    name = re.escape(column)
    draft = re.sub(rf"(?i)(?<![\w$])(?<!\bas ){name}(?![\w$])", lambda _: new_name, excerpt.expression or "")
    fix = f"Replace {column} with {new_name}" + (f": {draft}" if draft not in ("", new_name) else ".")
    return broken(node, f"{subject} uses {table}.{column}, which is now {new_name}", causes, fix, excerpt)


@dataclass
class Inspection:
    """Of one model or test in the head."""

    pair: Pair
    versions: Versions
    before: Reading | None
    after: Reading
    inputs: Inputs
    delta: Delta = field(default_factory=Delta)
    own: Causes = field(default_factory=set)
    """The change to blame if it was edited, and nothing above it is."""

    def findings(self) -> list[Impact | Gap]:
        node, faults = self.after.node, self._binding_faults()
        found: list[Impact | Gap] = [
            *self._lost_tables(),
            *doubts_about(self.after, self.inputs, set(faults)),
        ]
        if self.after.problem:
            return found
        for reason in faults:
            name = re.match(r'column "(.*?)"', reason)
            excerpt = find_use(name[1], node.raw_code, node.compiled_sql) if name else None
            fix = f"Qualify {name[1]} with its table." if name else "List the columns instead of `*`."
            found.append(broken(node, reason, self.own | self.inputs.reshaped, fix, excerpt))
        checks = (
            self.unresolved_names,
            self.guessed_names,
            self._fields,
            self._namesakes,
            self._contract,
            self._contracts_types,
            self._config,
            self._incremental_blocks,
        )
        return found + [finding for check in checks for finding in check()]

    def _binding_faults(self) -> list[str]:
        old = [gap.reason for gap in self.before.lineage.gaps] if self.before else []
        new = [gap.reason for gap in self.after.lineage.gaps if gap.reason not in old]
        is_sure = not self.after.shape.has_more_columns
        return [r for r in new if FAILS_TO_BIND.match(r) and (is_sure or not r.startswith("position"))]

    def _lost_tables(self) -> Iterator[Impact]:
        node, job = self.after.node, self.after.job
        for table, above in self.inputs.deltas.items():
            old = self.pair.base.nodes.get(table)
            if not above.moved or not old:
                continue
            if table in node.depends_on:
                is_lost = table in self.pair.removed
            else:
                place = [(old.schema or "").lower(), old.identifier.lower()]
                paths = [path for path, shape in job.found.items() if shape.name == table] if job else []
                is_lost = old.resource_type != "source" and any(
                    [p.lower() for p in path[-2:]] == place for path in paths
                )
            if is_lost:
                excerpt = find_use(old.name, node.raw_code, node.compiled_sql)
                fix = (
                    f"Stop reading {old.name}, or keep it."
                    if table in self.pair.removed
                    else "Read it with ref()."
                )
                yield broken(node, f"it reads {table}, which is gone", above.moved, fix, excerpt)

    def unresolved_names(self) -> Iterator[Impact | Gap]:
        node = self.after.node
        old = (
            {(u.column.lower(), u.is_dead) for u in self.before.lineage.unresolved} if self.before else set()
        )
        seen = set()
        for _, written, column, tables, is_dead in self.after.lineage.unresolved:
            if (is_dead and self.pair.head.dialect in _SKIP_DEAD_CTES) or (column.lower(), tables) in seen:
                continue
            seen.add((column.lower(), tables))
            if losers := self.inputs.losers_of(column, tables):
                yield self._uses(losers[0], column, written)
            elif (column.lower(), is_dead) in old or (column.lower(), False) in old:
                # The base built, so what is known of these tables is incomplete, and they may have lost more.
                for table in () if is_dead else self.inputs.deltas.keys() & tables:
                    if causes := union(self.inputs.deltas[table].gone.values()):
                        yield contradicted(node, table, column, causes)
            elif causes := self.own or self.inputs.reshaped:
                yield self._unknown_name(written, column, tables, causes)

    def _unknown_name(
        self, written: str, column: str, tables: tuple[str, ...], causes: Causes
    ) -> Impact | Gap:
        node, nodes = self.after.node, self.pair.head.nodes
        sources = [
            nodes[table] for table in tables if table in nodes and nodes[table].resource_type == "source"
        ]
        for source in sources:
            if any(declared.name.lower() == column.lower() for declared in source.declared):
                return contradicted(node, source.unique_id, column, causes)
        hint = did_you_mean(column, [name for table in tables for name in self.versions.shape(table).columns])
        fix = hint if hint.startswith("Did") else "Correct the name."
        fix += " If the source has it by now, declare it in the source's YAML." if sources else ""
        message = f"it uses {written}, which is not in {', '.join(tables) or 'any table in reach'}"
        return broken(node, message, causes, fix, find_use(column, node.raw_code, node.compiled_sql, written))

    def guessed_names(self) -> Iterator[Impact | Gap]:
        """A name that fits nowhere is given to a table of unknown columns. One just lost is suspect."""
        read = [edge.source_table for edge in self.after.lineage.table_edges]
        if not self.inputs.gone or not any(is_partly_known(self.versions.shape(table)) for table in read):
            return
        node, was_named = self.after.node, self.before.named() if self.before else set()
        for table, column in sorted(self.after.named()):
            losers = self.inputs.losers_of(column)
            if not losers or column in map(str.lower, self.versions.shape(table).columns):
                continue
            if table in losers:
                yield self._uses(table, column)
            elif (table, column) in was_named:
                continue
            elif (losers[0], column) in was_named and not self.own:
                yield self._uses(losers[0], column)
            elif re.search(rf"(?i)(?<![.\"`]){word(column)}", node.compiled_sql or ""):
                reason = f"{column} is gone from {losers[0]}, and the columns of {table} are not known"
                causes = listed(self.inputs.gone[losers[0], column])
                yield Gap(
                    AMBIGUOUS,
                    node.unique_id,
                    reason,
                    causes,
                    f"Qualify the name. Or: {GIVE_CATALOG}",
                    node.path,
                )

    def _uses(self, table: str, column: str, written: str | None = None) -> Impact:
        node = self.after.node
        excerpt = find_use(column, node.raw_code, node.compiled_sql, written)
        return uses_lost_column(node, table, column, self.inputs.deltas[table], excerpt)

    def _fields(self) -> Iterator[Impact | Gap]:
        """Lineage stops at a struct's column, so the uses of a lost field are looked for in the text."""
        node, sql = self.after.node, without_comments(self.after.node.compiled_sql or "")
        for table, above in self.inputs.deltas.items():
            for column, name in sorted(above.lost_fields):
                if (table, column) not in self.after.named() or not re.search(rf"(?i)\.{word(name)}", sql):
                    continue
                causes, path = above.retyped[column], f"{column}.{name}"
                if re.search(rf"(?i){word(column)}\.{word(name)}", sql):
                    excerpt, fix = find_use(name, node.raw_code, sql, path), f"Stop using {path}, or keep it."
                    yield broken(node, f"it uses {table}.{path}, which is gone", causes, fix, excerpt)
                else:
                    reason = f"{name} may be the field that {table}.{column} has lost"
                    yield Gap(AMBIGUOUS, node.unique_id, reason, listed(causes), None, node.path)

    def _namesakes(self) -> Iterator[Impact]:
        node = self.after.node
        if self.pair.head.dialect in _ALLOW_NAMESAKES or node.materialized == "ephemeral":
            return
        for name in sorted(_repeated(self.after) - (_repeated(self.before) if self.before else set())):
            fix = "List the columns instead of `*`, or rename one."
            yield broken(node, f"it has two columns called {name}", self.own | self.inputs.reshaped, fix)

    def _contract(self) -> Iterator[Impact]:
        node, old = self.after.node, _breaches(self.before) if self.before else set()
        for name in sorted(_breaches(self.after) - old):
            if name in self.delta.gone:
                yield self._own_column(name, "its contract")
            elif name in self.after.columns:
                causes = self.delta.added.get(name) or self.own
                fix = f"Add {name} to the contract."
                yield broken(node, f"its enforced contract lacks the column {name}", causes, fix)
            else:
                fix = f"Select {name}, or take it out of the contract."
                yield broken(node, f"its contract promises {name}, which it does not select", self.own, fix)

    def _contracts_types(self) -> Iterator[Impact]:
        """dbt compares them as well, whatever their sizes."""
        node = self.after.node
        for column in node.declared if node.contract_enforced else ():
            name = column.name.lower()
            kind = self.delta.new_types.get(name)
            if name in self.delta.retyped and is_other_sort(column.type, kind):
                message = f"its contract promises {column.name} as {column.type}, and it is now {kind}"
                fix = f"Cast {column.name} to {column.type}, or change the contract."
                yield broken(node, message, self.delta.retyped[name], fix)

    def _config(self) -> Iterator[Impact]:
        for setting, names in columns_in_config(self.after.node) if self.delta.gone else ():
            for name in sorted(names & self.delta.gone.keys()):
                yield self._own_column(name, f"its {setting}")

    def _incremental_blocks(self) -> Iterator[Impact]:
        """What an incremental run refers to, and SQL compiled for an empty schema does not show."""
        node, sql = self.after.node, self.after.node.compiled_sql or ""
        if node.materialized != "incremental":
            return
        names = names_in(" ".join(code for code, _ in blocks_of(node))) - self.after.columns.keys()
        for parent in node.depends_on:
            names -= set(map(str.lower, self.versions.shape(parent).columns))
        # A name that the SQL has is an alias of its own, or has been judged there.
        for name in sorted(names - names_in(sql)):
            if losers := self.inputs.losers_of(name):
                yield self._uses(losers[0], name)
            elif name in self.delta.gone:
                yield self._own_column(name, "its incremental filter")

    def _own_column(self, name: str, subject: str) -> Impact:
        node = self.after.node
        impact = uses_lost_column(node, node.unique_id, name, self.delta, Excerpt(), subject)
        return replace(impact, line=find_use(name, node.raw_code, None).line)


def _repeated(reading: Reading) -> set[str]:
    names = reading.lineage.tables[reading.node.unique_id]
    if len(names) == len(reading.columns):
        return set()
    return {name for name, count in Counter(map(str.lower, names)).items() if count > 1}


def _breaches(reading: Reading) -> set[str]:
    """dbt refuses to build a model whose columns are not exactly those of its enforced contract."""
    if not reading.node.contract_enforced or reading.problem:
        return set()
    promised = {column.name.lower().partition(".")[0] for column in reading.node.declared}
    return (
        reading.columns.keys() - promised
        if reading.shape.has_more_columns
        else promised ^ reading.columns.keys()
    )
