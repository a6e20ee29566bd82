"""Golden records as one caller may see them.

Search, filters and order use only the columns that the caller sees in the clear, so no answer, count or
error depends on a hidden value.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from metadata_assets.access.accents import any_accents
from metadata_assets.access.guard import Guard
from metadata_assets.access.masking import entity_tags, masked_rows, masks
from metadata_assets.access.policy import Permission
from metadata_assets.access.refusals import NotAllowedError
from metadata_assets.config.model import fields_among
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.mastering.entities import certified_entities, chosen_entities
from metadata_assets.mastering.publication import latest_publication

_MATCHING_DATA = ("source_keys", "value_sources", "confidence", "flags")
# A pattern has a bounded size.
_LONGEST_WORD = 100


@dataclass(frozen=True)
class Query:
    search: str = ""
    where: Sequence[str] = ()
    """Each is COLUMN=VALUE."""
    order: str = "mdm_id"
    """A column; after a minus sign, from the highest."""
    limit: int = 50
    offset: int = 0


def golden_entities(guard: Guard) -> list[dict[str, str]]:
    guard.require(Permission.GOLDEN)
    with guard.store.read() as connection:
        return [{"name": name, "kind": c.plan.kind} for name, c in certified_entities(connection).items()]


class GoldenTable:
    def __init__(self, guard: Guard, entity: str) -> None:
        guard.require(Permission.GOLDEN)
        plan = chosen_entities(guard.store, entity)[entity].plan
        if (publication := latest_publication(guard.store, entity)) is None:
            raise InputError(f"{entity} has not been published. Run it again.")
        self._guard, self._publication = guard, publication
        columns = publication.read("golden", mdm_ids=()).columns
        hidden = () if guard.may(Permission.RECORDS) else _MATCHING_DATA
        tags = entity_tags(guard, plan, columns)
        self._tags = {column: tags[column] for column in columns if column not in hidden}
        self._masks = masks(guard, self._tags, Permission.GOLDEN)

    def page(self, query: Query) -> dict[str, Any]:
        conditions = [self._equals(condition) for condition in query.where]
        conditions += [self._mentions(word) for word in query.search.lower().split()]
        order = self._clear(query.order.removeprefix("-"))
        needed = {"mdm_id", order, *(name for each in conditions for name in each.meta.root_names())}
        found = self._publication.read("golden", sorted(needed)).filter(pl.lit(True), *conditions)
        ordered = found.lazy().select("mdm_id", place=pl.col(order))
        ordered = ordered.sort(
            "place", "mdm_id", descending=[query.order.startswith("-"), False], nulls_last=True
        )
        ids = ordered.slice(min(query.offset, found.height), query.limit).select("mdm_id").collect()
        shown = ids.join(self._rows(ids["mdm_id"].to_list()), on="mdm_id", maintain_order="left")
        shown = shown.select(pl.col(column) for column in self._tags)
        return self._heading() | {"total": found.height, "records": self._masked(shown)}

    def record(self, mdm_id: str) -> dict[str, Any]:
        """A retired id leads to the record that it was merged into."""
        redirects = self._publication.read("retired", mdm_ids=[mdm_id.lower()])
        found = self._rows([next(iter(redirects["merged_into"]), mdm_id.lower())])
        if found.is_empty():
            raise InputError(f'{self._publication.entity} has no golden record with the mdm_id "{mdm_id}".')
        return self._heading() | {"record": self._masked(found)[0]}

    def whole(self) -> pl.DataFrame:
        return masked_rows(self._guard, self._rows(None).sort("mdm_id"), self._tags, Permission.GOLDEN)

    def _rows(self, mdm_ids: Sequence[str] | None) -> pl.DataFrame:
        return self._publication.read("golden", list(self._tags), mdm_ids)

    def _heading(self) -> dict[str, Any]:
        return {"entity": self._publication.entity, "masked": self._masks}

    def _masked(self, rows: pl.DataFrame) -> list[dict[str, Any]]:
        return masked_rows(self._guard, rows, self._tags, Permission.GOLDEN).to_dicts()

    def _clear(self, column: str) -> str:
        if column not in self._tags:
            raise InputError(f'There is no column "{column}". {did_you_mean(column, self._tags)}')
        verdict = self._guard.ask(Permission.GOLDEN, tags=self._tags[column])
        if not verdict.is_allowed:
            message = f"{column} is masked, so it cannot be filtered or ordered by. {verdict.objection}"
            raise NotAllowedError(message, self._guard.caller.name, Permission.GOLDEN)
        return column

    def _equals(self, condition: str) -> pl.Expr:
        column, equals, value = condition.partition("=")
        if not equals:
            raise InputError("A filter is written COLUMN=VALUE, as in country=GB.")
        return _text(self._clear(column.strip())) == value.strip().lower()

    def _mentions(self, word: str) -> pl.Expr:
        searched = ("mdm_id", "display_name", *fields_among(self._tags))
        is_literal = len(word) > _LONGEST_WORD
        pattern = word if is_literal else any_accents(word)
        found = (_text(c).str.contains(pattern, literal=is_literal) for c in searched if c not in self._masks)
        return pl.any_horizontal(pl.lit(False), *found)


def _text(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).fill_null("").str.to_lowercase()
