"""Which pairs are worth comparing, within a budget.

Every feature, and every two features, is a possible key. Keys are taken cheapest first until the budget is
spent, so small inputs get loose keys and large ones strict keys, with no rule written for either.
"""

from itertools import combinations

import polars as pl

from metadata_assets.mastering.matching.clustering import pair_frame
from metadata_assets.mastering.matching.features import ID_MEANINGS, Features

_PAIRS_PER_RECORD = 30
_SMALLEST_BUDGET = 20_000
_GENEROUS_BUDGET = 1_500_000
_PAIRS_PER_FURTHER_RECORD = 4
# In a larger block each record meets only this many neighbours, so no block costs its size squared.
_NEIGHBOURS = 50
_RAREST_WORDS = 3
_MOST_REFUSED_KEYS = 5


def pair_budget(rows: int) -> int:
    return max(
        _SMALLEST_BUDGET, min(rows * _PAIRS_PER_RECORD, _GENEROUS_BUDGET + rows * _PAIRS_PER_FURTHER_RECORD)
    )


def candidate_pairs(features: Features) -> pl.DataFrame:
    """Distinct `id_l < id_r`. Records that share an identifier are compared whatever the budget."""
    table = features.table
    budget = pair_budget(table.height)
    if table.height * (table.height - 1) // 2 <= _SMALLEST_BUDGET:
        return pairs_within(table.select("id", key=pl.lit(0)), neighbours=table.height)

    order = [name for name in ("name_pair", "org", "birth_date", "address") if features.has(name)]
    table = table.sort(*order, "id")
    chosen = [_blocks(table, key) for key in _essential_keys(features)]
    parts = table.select("id", *(_hashed(part).alias(str(n)) for n, part in enumerate(_key_parts(features))))
    names = [pl.col(name) for name in parts.columns[1:]]
    optional = [(parts, key) for key in (*names, *(a ^ (b // 2) for a, b in combinations(names, 2)))]
    optional += [(table, key) for key in _list_keys(features)]

    pairs = pl.concat([pair_frame([]), *map(pairs_within, chosen)]).unique()
    refusals = 0
    for source, key in sorted(optional, key=lambda option: _full_cost(_blocks(*option))):
        blocks = _blocks(source, key)
        widened = pl.concat([pairs, pairs_within(blocks)]).unique() if _cost(blocks) <= budget else None
        if widened is not None and widened.height <= budget:
            pairs = widened
        elif (refusals := refusals + 1) == _MOST_REFUSED_KEYS:
            break
    return pairs.sort("id_l", "id_r")


def pairs_within(blocks: pl.DataFrame, neighbours: int = _NEIGHBOURS) -> pl.DataFrame:
    """The pairs of `id` that share a `key` and lie within `neighbours` rows of each other in their block."""
    rows = blocks.sort("key", maintain_order=True).with_row_index("row")
    row = pl.col("row").cast(pl.Int64)
    ends = pl.min_horizontal(row.max().over("key"), row + neighbours)
    met = rows.select("id", other=pl.int_ranges(row + 1, ends + 1)).explode("other").drop_nulls()
    met = met.with_columns(other=rows["id"].gather(met["other"])).filter(pl.col("id") != pl.col("other"))
    return met.select(id_l=pl.min_horizontal("id", "other"), id_r=pl.max_horizontal("id", "other"))


def random_pairs(rows: int, count: int) -> pl.DataFrame:
    """Pairs spread evenly over all pairs. Plain arithmetic, so the draw outlasts library upgrades."""
    draw = pl.int_range(count, dtype=pl.Int64)
    left, right = (
        (((draw * step) % 1) * rows).cast(pl.Int32) for step in (0.7548776662466927, 0.5698402909980532)
    )
    pairs = pl.select(id_l=pl.min_horizontal(left, right), id_r=pl.max_horizontal(left, right))
    return pairs.filter(pl.col("id_l") < pl.col("id_r")).unique(maintain_order=True)


def exact_candidates(features: Features) -> pl.DataFrame:
    """The pairs that an exact rule may join."""
    blocks = (_blocks(features.table, pl.col(name)) for name in _exact_keys(features))
    return pl.concat([pair_frame([]), *map(pairs_within, blocks)]).unique()


def _exact_keys(features: Features) -> list[str]:
    names = ["emails"] if features.has("email") else []
    return names + [name for meaning in (*ID_MEANINGS, "rule") for name in features.numbered(meaning)]


def _essential_keys(features: Features) -> list[pl.Expr]:
    names = _exact_keys(features) + (["phones"] if features.has("phone") else [])
    names += [name for name in ("name_pair", "org") if features.has(name)]
    return [pl.col(name) for name in names]


def _key_parts(features: Features) -> list[pl.Expr]:
    parts = {
        "given": [pl.coalesce(pl.col("given_roots").list.first(), "given_sound")],
        "family": [pl.col("family_sound"), pl.col("family").str.tail(4)],
        "birth_date": [pl.col("birth_date"), pl.col("birth_date").str.head(4)],
        "org": [pl.col("org").str.head(4), pl.col("org_words").list.first()],
        "address": [pl.col("house_number"), pl.col("street").str.head(5)],
        "postcode": [pl.col("postcode")],
        "city": [pl.col("city")],
        "email": [pl.col("email").str.head(6)],
        "latitude": [_grid_cell(0.1, 0)],
    }
    chosen = [part for feature, options in parts.items() if features.has(feature) for part in options]
    return chosen + [pl.col(name) for name in features.numbered("text")[:3]]


def _list_keys(features: Features) -> list[pl.Expr]:
    keys = []
    if features.has("org"):
        keys.append(pl.col("org_words").list.head(_RAREST_WORDS))
        keys.append(pl.concat_list("org_initials", pl.when(pl.col("org").str.len_chars() <= 5).then("org")))
    if features.has("latitude"):
        # Three staggered grids: two close points share a cell in at least one.
        keys.append(pl.concat_list(_grid_cell(0.01, shift) for shift in range(3)))
    return keys


def _grid_cell(degrees: float, shift: int) -> pl.Expr:
    cells = (pl.col("latitude", "longitude") / degrees + shift / 3).floor().cast(pl.Int32)
    return pl.concat_str(cells, pl.lit(shift), separator=" ")


def _hashed(part: pl.Expr) -> pl.Expr:
    return pl.when(part.is_not_null()).then(part.hash())


def _blocks(table: pl.DataFrame, key: pl.Expr) -> pl.DataFrame:
    blocks = table.select("id", key=key)
    if blocks["key"].dtype == pl.List:
        blocks = blocks.explode("key")
    return blocks.drop_nulls().filter(pl.col("key").is_duplicated())


def _sizes(blocks: pl.DataFrame) -> pl.Series:
    return blocks.group_by("key").len()["len"].cast(pl.Int64)


def _full_cost(blocks: pl.DataFrame) -> int:
    sizes = _sizes(blocks)
    return int((sizes * (sizes - 1) // 2).sum())


def _cost(blocks: pl.DataFrame) -> int:
    sizes = _sizes(blocks)
    return int((sizes * ((sizes - 1) / 2).clip(upper_bound=_NEIGHBOURS)).sum())
