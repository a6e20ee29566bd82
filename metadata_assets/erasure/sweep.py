"""Every place that an erasure clears, in order. Each step can be repeated, so a kill loses nothing."""

from datetime import datetime

from metadata_assets.erasure import copies, published, stewardship, texts
from metadata_assets.erasure.compaction import compact
from metadata_assets.erasure.target import Target
from metadata_assets.erasure.warehouse import purge_warehouse
from metadata_assets.mastering.entities import certified_entities


def sweep(target: Target, at: datetime, *, is_first_attempt: bool) -> None:
    """A running load is waited for, place by place. The next one is screened already."""
    store = target.store
    with store.read() as connection:
        plans = {name: certified.plan for name, certified in certified_entities(connection).items()}
    # A restored store may never have heard of an entity whose files are there.
    for name in sorted({*plans, *target.entities}):
        with store.entity_lock(name):
            copies.purge_records(target, name, plans[name].kind if name in plans else target.kinds[name])
            published.purge_entity(target, name, at)
            if name in target.entities:
                stewardship.purge_stewardship(target, name)
    published.purge_quarantine(target)
    copies.purge_landed(target)
    purge_warehouse(target)
    copies.purge_work(store)
    with store.lock("resolve"):
        copies.purge_exports(target)
    copies.remove_record_scratch(store, plans)

    mentions = target.screen.mentions
    texts.redact_logs(store.home, mentions)
    texts.redact_dagster(store.home, mentions)
    changed = texts.redact_store(store, mentions)
    # An earlier attempt may have changed any of them, and been killed before this.
    compact(store.engine, {*stewardship.TABLES, *(t for t in changed if changed[t] or not is_first_attempt)})
