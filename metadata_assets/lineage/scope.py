"""What is in reach at one point of a query: its sources, aliases and CTEs, and the scope around it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from operator import attrgetter

from sqlglot import exp

from metadata_assets.lineage.context import Context
from metadata_assets.lineage.influence import Inputs, add_inputs
from metadata_assets.lineage.relations import Column, Item, Name, Relation


class Aliases(Enum):
    """How the clause being read sees the aliases of the select list."""

    HIDDEN = auto()
    AFTER_COLUMNS = auto()
    BEFORE_COLUMNS = auto()
    OUTSIDE_AGGREGATES = auto()
    """Before columns, except for group keys and the arguments of aggregates."""


# Reading a member off its Enum is slow, and these are tested for every column.
HIDDEN, AFTER_COLUMNS = Aliases.HIDDEN, Aliases.AFTER_COLUMNS
PIPE_STEP = "__tmp"
"""Starts the names of the CTEs that SQLGlot makes of pipe operators."""
_UNKNOWN_COLUMNS = attrgetter("relation.unknown")


@dataclass(slots=True, eq=False)
class Source:
    """One item of a FROM clause."""

    path: tuple[Name, ...]
    """Its alias, or else the parts of its name. Empty when it has neither."""
    relation: Relation
    star: Sequence[Item] | None = None
    """What `*` gives, where that is less than what can be named."""
    is_aliased: bool = False

    @property
    def star_items(self) -> Sequence[Item]:
        return self.relation.items if self.star is None else self.star

    def answers_to(self, qualifier: Sequence[Name]) -> bool:
        if len(qualifier) == 1:
            return bool(self.path) and self.path[-1].matches(qualifier[0])
        if self.is_aliased or not self.path:
            return False
        return all(a.matches(b) for a, b in zip(reversed(self.path), reversed(qualifier), strict=False))


class Scope:
    user_variables: dict[str, Inputs] | None = None
    """What the select list gives each of MySQL's user variables, once one is read."""

    def __init__(self, context: Context, parent: Scope | None = None) -> None:
        self.context = context
        self.parent = parent
        self.ctes: dict[str, Callable[[], Relation | None]] = {}
        self.scalars: list[exp.CTE] = []
        self.sources: list[Source] = []
        self.star: list[Item] = []
        self.overrides: dict[str, Column] = {}
        """Columns that a bare name means before any source's: USING columns and lambda parameters."""
        self.rows: Inputs = {}
        self.windows: dict[str, exp.Expr] = {}
        self.aliases: dict[str, Column] = {}
        self.later_aliases: dict[str, Callable[[], Column]] = {}
        self.alias_rule = HIDDEN
        self.barred_aliases: Collection[str] = ()
        """Aliases that the clause cannot use, so a table of unknown columns must have their namesakes."""
        self.group_keys: Collection[str] = ()
        self.last_comma = (0, 0)
        """How many sources and star columns precede the last comma, which binds looser than JOIN."""
        self.output_being_read: exp.Expr | None = None
        self.find_any_alias: Callable[[Name], Column | None] | None = None
        self.is_hierarchical = False
        self.is_last_resort = False
        """Set while a subquery that is lateral without saying so is read."""

    def child(self) -> Scope:
        return Scope(self.context, self)

    def sibling(self) -> Scope:
        return Scope(self.context, self.parent)

    def since_last_comma(self) -> Scope:
        """The left side of the next join, with nothing around it."""
        scope = Scope(self.context)
        scope.sources, scope.star = self.sources[self.last_comma[0] :], self.star[self.last_comma[1] :]
        scope.overrides = {name: key for name, key in self.overrides.items() if key in scope.star}
        return scope

    def outward(self) -> list[Scope]:
        scopes = [self]
        while parent := scopes[-1].parent:
            scopes.append(parent)
        return scopes

    def add(self, source: Source) -> None:
        self.sources.append(source)
        self.star += source.star_items
        if source.relation.rows:
            add_inputs(self.rows, source.relation.rows)

    def has_unknown_columns(self) -> bool:
        return any(map(_UNKNOWN_COLUMNS, self.sources))

    def star_tables(self) -> list[str]:
        return [table for source in self.sources for table in source.relation.star_tables]

    def replace_sources(self, source: Source) -> None:
        self.sources, self.star, self.overrides, self.last_comma = [], [], {}, (0, 0)
        self.add(source)

    def find_source(self, qualifier: Sequence[Name]) -> Source | None:
        scope: Scope | None = self
        while scope:
            found = [source for source in scope.sources if source.answers_to(qualifier)]
            if found:
                # With `a.t` and `b.t AS t` both in reach, `t` means the alias.
                return found[0] if len(found) == 1 else min(found, key=lambda source: len(source.path))
            scope = scope.parent
        return None

    def find_cte(self, name: Name) -> Relation | None:
        scope: Scope | None = self
        while scope:
            if scope.ctes and (read := scope.ctes.get(name.key or "")) and (relation := read()):
                return relation
            scope = scope.parent
        return None

    def find_alias(self, name: Name) -> Column | None:
        if self.alias_rule is HIDDEN:
            return None
        key = name.key or ""
        if key not in self.aliases and key in self.later_aliases:
            return self.later_aliases.pop(key)()
        return self.aliases.get(key)
