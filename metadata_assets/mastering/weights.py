"""What each field adds to the model's score of two records. It holds none of their values.

One pair needs the whole entity prepared, since a rare value counts for more. So the pairs that a steward
will see next are weighed with it, and kept until the entity's records, settings or model change.
"""

from collections.abc import Sequence
from typing import Any

from metadata_assets.mastering.clusters import match_settings, matchable, remembered
from metadata_assets.mastering.decisions import Pair
from metadata_assets.mastering.entities import chosen_entities, find_records, records_stamp
from metadata_assets.mastering.matching import weigh_pairs
from metadata_assets.store.database import Store

_PAIRS_AHEAD, _BATCHES_KEPT = 500, 8
_last: list[tuple[object, dict[Pair, dict[str, Any]]]] = []


def weigh(store: Store, entity: str, pair: Pair, following: Sequence[Pair] = ()) -> dict[str, Any]:
    basis = (store.home, records_stamp(store, entity), chosen_entities(store, entity)[entity])
    for kept_for, weighed in _last[:]:
        if pair in weighed and kept_for == basis:
            return weighed[pair]
    certified, records = find_records(store, list(pair), entity)
    usable, model = matchable(records), certified.model
    settings, previous = match_settings(certified.plan, usable), remembered(store, entity, model)
    found = weigh_pairs(usable, settings, model, pair, following[:_PAIRS_AHEAD], previous)
    weighed = {
        keys: {
            "score": 1 / (1 + 2 ** -(prior + sum(each.bits for each in fields))),
            "prior_bits": prior,
            "fields": [each._asdict() for each in fields],
        }
        for keys, (prior, fields) in found.items()
    }
    _last[:] = [(basis, weighed), *_last][:_BATCHES_KEPT]
    return weighed[pair]
