"""From clusters to golden records that await certification. Nothing here is lasting until published."""

import uuid
from collections.abc import Mapping

import polars as pl
import sqlalchemy as sa

from metadata_assets import __version__
from metadata_assets.config.model import LINK_PREFIX, fields_among
from metadata_assets.mastering import register, survivorship
from metadata_assets.mastering.decisions import Decision, all_decisions, standing
from metadata_assets.mastering.entities import Plan, certified_entities, saved_ids, saved_records
from metadata_assets.mastering.intake import one_per_key
from metadata_assets.mastering.queue import domain_of
from metadata_assets.mastering.stages import Candidates, Matched, Survivors
from metadata_assets.store.database import Store

NO_NAME = "no record of its cluster has a name"
SAME_EMAIL = "DUPLICATE_SUSPECT: two golden records have one e-mail address"
_OVERRIDE = "override:D"
# An address that more golden records share is a mailbox of a group, and says nothing about any pair.
_MOST_SHARING_AN_EMAIL = 4


def propose(store: Store, plan: Plan, matched: Matched, *, is_shrink_confirmed: bool = False) -> Candidates:
    records = matched.records
    fields = fields_among(records.columns)
    links = [name for name in plan.links if LINK_PREFIX + name in records.columns]
    members = one_per_key(records.filter(pl.col("cluster_key").is_not_null()))
    columns = [*fields, *(LINK_PREFIX + name for name in links)]
    values = _values(store, plan, members.with_columns(priority=_priority(plan, records)), columns)
    has_name = values.select(survivorship.display_name(fields).is_not_null()).to_series()
    golden = values.filter(has_name)

    with store.read() as connection:
        certified = certified_entities(connection).get(plan.name)
        named = members.select("record_key", "cluster_key").join(
            values.filter(~has_name), on="cluster_key", how="anti"
        )
        changes = register.propose_ids(
            connection, plan.name, named, saved_ids(store, certified) if certified else None, matched.new_keys
        )
        ids = changes.ids.drop("is_new")
        golden = _overridden(connection, plan.name, golden.join(ids, on="cluster_key"), changes.redirects)
    records = records.join(ids, on="cluster_key", how="left", maintain_order="left")
    is_nameless = pl.col("mdm_id").is_null() & pl.col("rejected_because").is_null()
    records = records.with_columns(
        rejected_because=pl.when(is_nameless).then(pl.lit(NO_NAME)).otherwise("rejected_because")
    )
    for name in links:
        golden = _linked(
            golden,
            name,
            records.lazy() if plan.links[name] == plan.name else saved_records(store, plan.links[name]),
        )

    return Candidates(
        version=uuid.uuid4().hex,
        based_on=certified.version if certified else None,
        rows_read=matched.rows_read,
        source_sizes=matched.source_sizes,
        is_shrink_confirmed=is_shrink_confirmed,
        records=records,
        golden=golden.select(
            "mdm_id",
            _display_name(fields).alias("display_name"),
            *fields,
            *(f"{name}_mdm_id" for name in links),
            "record_count",
            "source_count",
            "source_keys",
            "confidence",
            flags=survivorship.flags(fields),
            value_sources=pl.struct(pl.col(f"{f}.source").alias(f) for f in fields).struct.json_encode(),
        ),
        pairs=matched.pairs,
        doubts=_doubts(plan, matched, records, golden),
        id_changes={"ids": changes.ids, "begun": changes.begun, "ended": changes.ended},
        redirects=changes.redirects,
        model=matched.model,
        decisions_version=matched.decisions_version,
        new_keys=matched.new_keys,
        ids_abandoned=changes.abandoned,
        idle_decisions=matched.idle_decisions,
    )


def _values(store: Store, plan: Plan, members: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """Survivorship runs only for clusters whose records differ from those of the last run."""
    # Polars' hashes hold within one of its releases.
    settings = [
        columns,
        plan.kind,
        plan.rules.survivorship,
        pl.__version__,
        __version__,
        survivorship.REVISION,
    ]
    inputs = members.select(pl.exclude("table", "source", "source_id", "rejected_because"))
    digests = (
        members.select("cluster_key", digest=inputs.hash_rows())
        .group_by("cluster_key")
        .agg(pl.col("digest").sum())
    )
    last = Survivors.load(store, plan.name) if Survivors.folder(store, plan.name).exists() else None
    known = []
    if last and last.settings == settings:
        known = [last.values.join(digests, on="digest", how="semi")]
        digests = digests.join(last.values, on="digest", how="anti")
        members = members.join(digests, on="cluster_key", how="semi")
    fresh = survivorship.surviving_values(members, columns, plan.rules.survivorship, plan.kind).join(
        digests, on="cluster_key"
    )
    values = pl.concat([*known, fresh], rechunk=True)
    # A few changed clusters are cheaper to work out again next time than the whole is to write.
    if fresh.height * 20 > values.height:
        Survivors(settings, values).save(store, plan.name)
    return values


def _priority(plan: Plan, records: pl.DataFrame) -> pl.Expr:
    """Those in `source_priority`, then by their table's place in assay.yaml; files by name, in any call."""
    found = records.select("table", "source").unique(maintain_order=True).rows()
    tables = [] if plan.is_from_files else [table for table, _ in found]
    others = sorted(found, key=lambda row: (tables.index(row[0]) if tables else 0, row[1]))
    order = dict.fromkeys([*plan.rules.source_priority, *(source for _, source in others)])
    return pl.col("source").replace_strict(list(order), list(range(len(order))), return_dtype=pl.Int32)


def _overridden(
    connection: sa.Connection, entity: str, golden: pl.DataFrame, redirects: Mapping[str, str | None]
) -> pl.DataFrame:
    """An override follows its id through a merge, where the latest one wins."""
    overrides = standing(all_decisions(connection, entity), "override")
    retired = {**register.retired_ids(connection, entity), **redirects} if overrides else {}
    by_field: dict[str, dict[str, Decision]] = {}
    for override in overrides:
        mdm_id = register.survivor(override.details["mdm_id"], retired)
        by_field.setdefault(override.details["field"], {})[mdm_id] = override
    for field, chosen in by_field.items():
        if field in golden.columns:
            values = {mdm_id: override.details["value"] for mdm_id, override in chosen.items()}
            sources = {mdm_id: f"{_OVERRIDE}{override.id}" for mdm_id, override in chosen.items()}
            golden = golden.with_columns(
                pl.col("mdm_id")
                .replace_strict(new, default=pl.col(column), return_dtype=pl.String)
                .alias(column)
                for column, new in ((field, values), (f"{field}.source", sources))
            )
    return golden


def _display_name(fields: Mapping[str, str]) -> pl.Expr:
    usual = survivorship.display_name(fields)
    if "name" not in fields:
        return usual
    is_better = pl.col("name.source").str.starts_with(_OVERRIDE)
    if "given_name" in fields and "family_name" in fields:
        parts = pl.col("given_name.source", "family_name.source")
        is_better |= survivorship.name_spells_out_initial() & ~pl.any_horizontal(
            parts.str.starts_with(_OVERRIDE)
        )
    return pl.when(is_better).then("name").otherwise(usual)


def _linked(golden: pl.DataFrame, name: str, targets: pl.LazyFrame | None) -> pl.DataFrame:
    if targets is None:
        return golden.with_columns(pl.lit(None, pl.String).alias(f"{name}_mdm_id"))
    renamed = {"record_key": LINK_PREFIX + name, "mdm_id": f"{name}_mdm_id"}
    ids = targets.select(list(renamed)).drop_nulls().unique().rename(renamed).collect()
    return golden.join(ids, on=LINK_PREFIX + name, how="left")


def _doubts(plan: Plan, matched: Matched, records: pl.DataFrame, golden: pl.DataFrame) -> pl.DataFrame:
    """One row for each pair of clusters that a steward should look at, and has not."""
    score, threshold = pl.col("score"), plan.rules.merge_threshold
    is_rounded_over = (score < threshold) & (score.round(3) >= threshold)
    shown = pl.when(is_rounded_over).then((score * 1000).floor() / 1000).otherwise(score)
    pairs = [matched.reviews.with_columns(score=shown.round(3))]
    if "email" in golden.columns:
        sharing = golden.select(email=survivorship.sound_email(), left_key=_representative()).drop_nulls()
        sharing = sharing.filter(pl.len().over(pl.col("email").hash()).is_between(2, _MOST_SHARING_AN_EMAIL))
        both = sharing.join(sharing.rename({"left_key": "right_key"}), on="email").drop("email")
        pairs.append(
            both.filter(pl.col("left_key") < pl.col("right_key")).with_columns(reason=pl.lit(SAME_EMAIL))
        )
    separated = pl.DataFrame(matched.separated, {"left_key": pl.String, "right_key": pl.String}, orient="row")
    doubts = pl.concat([separated.with_columns(is_decided=True), *pairs], how="diagonal")

    keys = pl.concat([doubts["left_key"], doubts["right_key"]]).implode()
    involved = records.filter(pl.col("record_key").is_in(keys), pl.col("cluster_key").is_not_null())
    involved = involved.select("mdm_id", domain_of(plan), key="record_key", cluster="cluster_key").unique(
        "key"
    )
    for side in ("left", "right"):
        doubts = doubts.join(
            involved.select(pl.all().name.prefix(f"{side}_")), on=f"{side}_key", maintain_order="left"
        )
    clusters = pl.concat_list("left_cluster", "right_cluster").list.sort().list.join("\x1f")
    return (
        doubts.filter(clusters.is_first_distinct() & pl.col("is_decided").is_null())
        .with_columns(
            domain=pl.concat_list("left_domain", "right_domain").list.unique().list.sort().list.join(", ")
        )
        .select("left_key", "right_key", "left_mdm_id", "right_mdm_id", "score", "reason", "domain")
        .sort("score", "left_key", "right_key", descending=[True, False, False], nulls_last=True)
    )


def _representative() -> pl.Expr:
    """The record that gave the address, unless a steward did."""
    source = pl.col("email.source")
    return pl.when(source.str.starts_with(_OVERRIDE)).then("cluster_key").otherwise(source)
