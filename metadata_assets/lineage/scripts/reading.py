"""Parsing and tracing the clauses of one statement, which share their CTEs, references and gaps."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from metadata_assets.lineage.context import Context
from metadata_assets.lineage.ctes import with_ctes
from metadata_assets.lineage.expressions import collect, evaluate
from metadata_assets.lineage.influence import Inputs
from metadata_assets.lineage.limits import NotTraced
from metadata_assets.lineage.parsing import parse_tokens
from metadata_assets.lineage.positions import UNNAMED
from metadata_assets.lineage.queries import trace_query
from metadata_assets.lineage.relations import CONSTANT, Column, Item, Name, Relation, Value, record, value_of
from metadata_assets.lineage.report import report
from metadata_assets.lineage.results import Lineage
from metadata_assets.lineage.scope import Scope
from metadata_assets.lineage.scripts.binding import Binder
from metadata_assets.lineage.scripts.session import Session
from metadata_assets.lineage.scripts.spans import Span
from metadata_assets.lineage.scripts.variables import one_row, untraced
from metadata_assets.lineage.sources import add_from_item, add_joins

Piece = Span | str
"""Tokens of the statement, or one word to put between them."""

_WORDS = {
    **{word: TokenType[word] for word in ("SELECT", "FROM", "WITH", "RECURSIVE", "NULL", "WHERE")},
    ",": TokenType.COMMA,
    "(": TokenType.L_PAREN,
    ")": TokenType.R_PAREN,
    ":": TokenType.COLON,
    "*": TokenType.STAR,
}


class Returned(NamedTuple):
    """The rows that a nested INSERT, UPDATE, DELETE or MERGE returns under a name."""

    name: Name
    relation: Relation


class PlainCtes(NamedTuple):
    definitions: Span
    is_recursive: bool


Ctes = Sequence[PlainCtes | Returned]


class Reading:
    def __init__(self, session: Session, statement: Span, ctes: Ctes = ()) -> None:
        self.session = session
        self.rules = session.rules
        self._statement = statement
        self.context = Context(statement.source.sql, session.rules, session.tables, trace_query, {})
        self.scope = Scope(self.context)
        self.binder = Binder(session, self.scope)
        for entry in ctes:
            self.offer(entry)

    def offer(self, entry: PlainCtes | Returned) -> None:
        if isinstance(entry, Returned):
            self.scope = self.scope.child()
            self.scope.ctes[entry.name.key or ""] = lambda: entry.relation
        else:
            opening = ["WITH", "RECURSIVE"] if entry.is_recursive else ["WITH"]
            self.scope = with_ctes(self.parse(*opening, entry.definitions, "SELECT", "NULL"), self.scope)

    def parse(self, *pieces: Piece, has_tables: bool = False) -> exp.Expr:
        place = self._statement.token(0)
        tokens: list[Token] = []
        for piece in pieces:
            if isinstance(piece, Span):
                tokens += piece.tokens
            else:
                kind = _WORDS.get(piece, TokenType.VAR)
                tokens.append(Token(kind, piece, place.line, place.col, place.start, place.end))
        if not tokens:
            raise NotTraced(f"the statement at line {place.line} is incomplete")
        self.session.count_parsed(len(tokens))
        parsed = parse_tokens(tokens, self._statement.source.sql, self.rules)
        if parsed.tree is None:
            raise NotTraced(parsed.problem)
        self.binder.bind(parsed.tree, has_tables=has_tables)
        return parsed.tree

    def query(self, *pieces: Piece, scope: Scope | None = None) -> Relation:
        if len(pieces) == 1 and isinstance(pieces[0], Span) and pieces[0].unwrapped().word() == "TABLE":
            pieces = ("SELECT", "*", "FROM", pieces[0].unwrapped()[1:])
        return trace_query(self.parse(*pieces, has_tables=scope is not None), scope or self.scope)

    def sources(self, *pieces: Piece) -> Scope:
        """The scope of a FROM clause."""
        return self.sources_of(self.parse("SELECT", "NULL", "FROM", *pieces))

    def sources_of(self, select: exp.Expr) -> Scope:
        scope = self.scope.child()
        add_from_item(select.args["from_"].this, scope, scope)
        add_joins(select, scope)
        return scope

    def expression(self, span: Span, *, has_tables: bool) -> exp.Expr:
        # As a condition, since a select list would read `a = b` as an alias in T-SQL.
        where = self.parse("SELECT", "NULL", "WHERE", span, has_tables=has_tables).args["where"]
        if not isinstance(where.this, exp.Expr):
            raise NotTraced(f"an expression is missing at line {span.line}")
        return where.this

    def value(self, span: Span, scope: Scope | None = None) -> Value:
        """An expression's value among the scope's tables, or else among variables alone."""
        if span.words == ["DEFAULT"] or (scope is None and not self.session.variables.may_carry_data(span)):
            return CONSTANT
        if span.word() in ("SELECT", "WITH"):
            row = one_row(self.query(span, scope=scope))
            return value_of(row.items[0]) if len(row.items) == 1 else record(row)
        return self.value_of(self.expression(span, has_tables=scope is not None), scope or self.scope.child())

    def value_of(self, node: exp.Expr, scope: Scope) -> Value:
        scope.output_being_read = node
        value = evaluate(node, scope)
        scope.output_being_read = None
        return Value(value.inputs, value.fields, (node,), value.declared_type)

    def row(self, span: Span, scope: Scope | None = None) -> Relation:
        """The values of `(a, b)`, `ROW(a, b)`, a subquery or a record."""
        span = span.after("ROW", "STRUCT")
        if span.is_query:
            return one_row(self.query(span, scope=scope))
        if not span.is_bracketed:
            value = self.value_of(
                self.expression(span, has_tables=scope is not None), scope or self.scope.child()
            )
            return value.fields() if value.fields else Relation([Column(Name(f"{UNNAMED}0"), value)])
        items: list[Item] = []
        for entry in span.inside().split():
            if entry.word(len(entry) - 1) == "*":
                items += self.row(entry[:-2], scope).items
            else:
                items.append(Column(Name(f"{UNNAMED}{len(items)}"), self.value(entry, scope)))
        return Relation(items)

    def condition(self, span: Span, scope: Scope, use: int, rows: Inputs) -> None:
        if span:
            collect(self.expression(span, has_tables=True), scope, use, rows)

    def report(self, target: str, relation: Relation) -> Lineage:
        self.binder.restore()
        traced = report(target, relation, self.context)
        traced.gaps = [gap._replace(reason=self.binder.as_written(gap.reason)) for gap in traced.gaps]
        return traced

    def note_references(self) -> Value | None:
        """Ends a statement that writes no table. If it has a gap, returns a value that passes the gap on."""
        traced = self.report(self.session.owner, Relation([]))
        self.session.add(
            Lineage(references=traced.references, unresolved=traced.unresolved, gaps=traced.gaps)
        )
        return untraced(f"the query at line {self._statement.line}") if traced.gaps else None
