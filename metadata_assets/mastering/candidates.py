"""From an entity's records to clusters, and from clusters to golden records that await certification."""

import uuid
from collections.abc import Mapping

import polars as pl
import sqlalchemy as sa

from metadata_assets.config.model import Entity
from metadata_assets.mastering import register
from metadata_assets.mastering.identity import assign_ids
from metadata_assets.mastering.matching import MatchSettings, match_records
from metadata_assets.mastering.stages import Candidates, Matched
from metadata_assets.mastering.survivorship import golden_records

NO_ID = "it has no id"
REPEATED_ID = "another record has the same id"
NO_NAME = "no record of its cluster has a name"


def match_tables(entity: Entity, tables: Mapping[str, pl.DataFrame]) -> Matched:
    """Each table has `source`, `source_id` and some of the entity's fields, all as text."""
    empty = pl.DataFrame(schema=dict.fromkeys(["source", "source_id", *entity.fields], pl.String))
    labelled = [
        table.with_columns(table=pl.lit(name), priority=pl.lit(priority))
        for priority, (name, table) in enumerate(tables.items())
    ]
    records = (
        pl.concat([empty, *labelled], how="diagonal")
        .with_columns(pl.col("source").fill_null(pl.col("table")))
        .with_columns(pl.col("source_id").str.strip_chars().replace("", None))
        .with_columns(record_key=pl.concat_str("source", "source_id", separator=":"))
        .with_columns(
            rejected_because=pl.when(pl.col("source_id").is_null())
            .then(pl.lit(NO_ID))
            .when(pl.col("record_key").is_duplicated())
            .then(pl.lit(REPEATED_ID))
        )
    )
    usable = records.filter(pl.col("rejected_because").is_null())
    settings = MatchSettings(entity.kind, entity.fields, entity.merge_threshold, entity.review_threshold)
    result = match_records(usable.select("record_key", "source", *entity.fields), settings)
    return Matched(
        rows_read={name: table.height for name, table in tables.items()},
        records=records.join(result.clusters, on="record_key", how="left"),
        pairs=result.pairs,
        reviews=result.reviews,
        warnings=result.warnings,
    )


def propose(connection: sa.Connection, name: str, entity: Entity, matched: Matched) -> Candidates:
    """Writes nothing: the ids become lasting only when the candidates are published."""
    members = matched.records.filter(pl.col("rejected_because").is_null())
    golden = golden_records(members, entity.fields).filter(pl.col("display_name").is_not_null())
    named = members.join(golden, on="cluster_key", how="semi")
    assignment = assign_ids(
        dict(zip(named["record_key"], named["cluster_key"], strict=True)),
        register.past_ids(connection, name),
        register.known_identities(connection, name),
        lambda: str(uuid.uuid4()),
    )
    ids = pl.DataFrame(
        list(assignment.ids.items()), schema={"cluster_key": pl.String, "mdm_id": pl.String}, orient="row"
    )
    placed = matched.records.join(ids, on="cluster_key", how="left").sort(
        "source", "source_id", *entity.fields
    )
    rejected = placed.filter(pl.col("mdm_id").is_null())
    reason = pl.col("rejected_because").fill_null(NO_NAME).alias("reason")
    return Candidates(
        rows_read=matched.rows_read,
        golden=ids.join(golden, on="cluster_key").drop("cluster_key").sort("mdm_id"),
        crosswalk=placed.select("source", "source_id", "mdm_id"),
        quarantine=rejected.select("source", "source_id", reason, *entity.fields),
        pairs=matched.pairs,
        reviews=matched.reviews.sort("left_key", "right_key"),
        redirects=assignment.redirects,
    )
