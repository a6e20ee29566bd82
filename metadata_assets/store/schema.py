"""The store's tables. Names start with `assay_` because Dagster may share the database."""

from datetime import UTC, datetime

import sqlalchemy as sa


class Instant(sa.TypeDecorator[datetime]):
    """A moment in UTC. SQLite keeps no time zone, so none is stored on either backend."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


metadata = sa.MetaData()
# PostgreSQL refuses even to look for a larger one.
LARGEST_ID = 2**31 - 1

nodes = sa.Table(
    "assay_nodes",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("namespace", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.UniqueConstraint("namespace", "name", name="assay_nodes_name"),
    comment="One row is a dataset or a consumer that something has named.",
)

spellings = sa.Table(
    "assay_spellings",
    metadata,
    sa.Column("ending", sa.Text, nullable=False),
    sa.Column("node_id", sa.ForeignKey(nodes.c.id), nullable=False),
    sa.Column("spelling", sa.Text, nullable=False),
    sa.Index("assay_spellings_ending", "ending", "node_id"),
    comment="One row is a node's name or a label that it was given: the index by which it is found.",
)

stamps = sa.Table(
    "assay_stamps",
    metadata,
    sa.Column("node_id", sa.ForeignKey(nodes.c.id), primary_key=True),
    sa.Column("observed", sa.BigInteger, nullable=False),
    sa.Column("changed", sa.BigInteger, nullable=False),
    sa.Index("assay_stamps_observed", "observed"),
    comment="One row is the number of the last write that observed a node, and that changed its facts.",
)

contents = sa.Table(
    "assay_contents",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
    comment="One row is one thing said, kept once however often it is said.",
)

observations = sa.Table(
    "assay_observations",
    metadata,
    sa.Column("node_id", sa.ForeignKey(nodes.c.id), primary_key=True),
    sa.Column("aspect", sa.Text, primary_key=True),
    sa.Column("witness", sa.Text, primary_key=True),
    sa.Column("event_time", Instant, primary_key=True),
    sa.Column("content_hash", sa.Text, primary_key=True),
    sa.Column("origin", sa.Text, primary_key=True),
    sa.Column("tentative_size", sa.Integer),
    sa.Index("assay_observations_origin", "origin"),
    comment="One row is a witness saying one thing about a node at one time. An empty hash retracts.",
)

facts = sa.Table(
    "assay_facts",
    metadata,
    sa.Column("node_id", sa.ForeignKey(nodes.c.id), primary_key=True),
    sa.Column("aspect", sa.Text, primary_key=True),
    sa.Column("witness", sa.Text, primary_key=True),
    sa.Column("valid_from", Instant, primary_key=True),
    sa.Column("valid_to", Instant),
    sa.Column("content_hash", sa.ForeignKey(contents.c.hash), nullable=False),
    sa.Index("assay_facts_content", "content_hash"),
    # With the node, since PostgreSQL prefers this to the key, and one witness may speak of every table.
    sa.Index("assay_facts_witness", "witness", "aspect", "node_id"),
    sa.Index("assay_facts_aspect", "aspect"),
    sa.Index("assay_facts_start", "valid_from"),
    comment="One row is an interval in which a witness held to one content. Derived from observations.",
)

inputs = sa.Table(
    "assay_inputs",
    metadata,
    sa.Column("source_id", sa.ForeignKey(nodes.c.id), primary_key=True),
    sa.Column("content_hash", sa.ForeignKey(contents.c.hash), primary_key=True),
    sa.Index("assay_inputs_content", "content_hash"),
    sqlite_with_rowid=False,
    comment="One row is a table that a content reads: the index by which its readers are found.",
)

harvests = sa.Table(
    "assay_harvests",
    metadata,
    sa.Column("source", sa.Text, primary_key=True),
    sa.Column("harvested_at", Instant, nullable=False),
    sa.Column("fingerprint", sa.Text, nullable=False),
    comment="One row is the last harvest of a source that succeeded.",
)

landings = sa.Table(
    "assay_landings",
    metadata,
    sa.Column("table_name", sa.Text, primary_key=True),
    sa.Column("landed_at", Instant, nullable=False),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("row_count", sa.BigInteger, nullable=False),
    comment="One row is the hub's current copy of a source table.",
)

events = sa.Table(
    "assay_events",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("received_at", Instant, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("run_id", sa.Text),
    sa.Column("event_time", Instant),
    sa.Column("state", sa.Text),
    sa.Column("digest", sa.Text),
    sa.Index("assay_events_run", "run_id", "event_time"),
    comment="One row is an OpenLineage event as it arrived.",
)
# The body of an expired event is empty. SQLite uses a partial index only for a condition without parameters.
HAS_BODY = events.c.body != sa.literal_column("''")
sa.Index("assay_events_kept", events.c.received_at, sqlite_where=HAS_BODY, postgresql_where=HAS_BODY)

runs = sa.Table(
    "assay_runs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("job_namespace", sa.Text, nullable=False),
    sa.Column("job_name", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("event_time", Instant, nullable=False),
    sa.Column("started_at", Instant),
    sa.Column("parent_id", sa.Text),
    sa.Index("assay_runs_job", "job_namespace", "job_name", "event_time"),
    sa.Index("assay_runs_time", "event_time"),
    comment="One row is a run of a job, in its furthest known state.",
)

measurements = sa.Table(
    "assay_measurements",
    metadata,
    sa.Column("node_id", sa.ForeignKey(nodes.c.id), nullable=False),
    sa.Column("column_name", sa.Text),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("measured_at", Instant, nullable=False),
    sa.Column("passed", sa.Boolean),
    sa.Column("value", sa.Float),
    sa.Column("run_id", sa.Text),
    sa.Index("assay_measurements_node", "node_id", "measured_at"),
    comment="One row is the result of one assertion, or one metric, about a table or column.",
)

findings = sa.Table(
    "assay_findings",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("severity", sa.Text, nullable=False),
    sa.Column("owner", sa.Text),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Column("opened_at", Instant, nullable=False),
    sa.Column("closed_at", Instant),
    sa.Column("closed_by", sa.Text),
    sa.Column("reason", sa.Text),
    sa.Column("key", sa.Text),
    sa.Column("assignee", sa.Text),
    sa.Column("cleared_at", Instant),
    sa.Index("assay_findings_state", "state", "kind"),
    sa.Index("assay_findings_subject", "subject"),
    comment="One row is one thing that needed attention, open or closed.",
)

ledger = sa.Table(
    "assay_ledger",
    metadata,
    sa.Column("sequence", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("entry", sa.Text, nullable=False),
    sa.Column("hash", sa.Text, nullable=False),
    comment="One row is a decision. The entry holds the hash of the one before.",
)

entities = sa.Table(
    "assay_entities",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("settings", sa.JSON, nullable=False),
    sa.Column("model", sa.JSON, nullable=False),
    comment="One row is an entity as last certified: the version of its ids, its settings and its model.",
)

identities = sa.Table(
    "assay_identities",
    metadata,
    sa.Column("mdm_id", sa.Text, primary_key=True),
    sa.Column("entity", sa.Text, nullable=False),
    sa.Column("created_at", Instant, nullable=False),
    sa.Column("merged_into", sa.Text),
    sqlite_with_rowid=False,
    comment="One row is an mdm_id that was ever given out. A retired one names the id it merged into.",
)

memberships = sa.Table(
    "assay_memberships",
    metadata,
    sa.Column("entity", sa.Text, primary_key=True),
    sa.Column("record_key", sa.Text, primary_key=True),
    sa.Column("valid_from", Instant, primary_key=True),
    sa.Column("valid_to", Instant),
    sa.Column("mdm_id", sa.Text, nullable=False),
    # When the source took its keys from another column. The key may since be somebody else's.
    sa.Column("superseded_at", Instant),
    sqlite_with_rowid=False,
    comment="One row is an interval in which a source record belonged to an mdm_id.",
)

publications = sa.Table(
    "assay_publications",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("entity", sa.Text, nullable=False, index=True),
    sa.Column("published_at", Instant, nullable=False),
    sa.Column("versions", sa.JSON, nullable=False),
    sa.Column("decisions_version", sa.Integer, nullable=False),
    comment="One row is the versions of an entity's Delta tables that belong together.",
)

reviews = sa.Table(
    "assay_reviews",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("entity", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("left_key", sa.Text, nullable=False),
    sa.Column("right_key", sa.Text, nullable=False),
    sa.Column("left_mdm_id", sa.Text),
    sa.Column("right_mdm_id", sa.Text),
    sa.Column("score", sa.Float),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("domain", sa.Text, nullable=False),
    sa.Column("assignee", sa.Text, nullable=False),
    sa.Column("opened_at", Instant, nullable=False),
    sa.Column("due_at", Instant, nullable=False),
    sa.Index("assay_reviews_state", "state", "entity"),
    comment="One row is a pair of clusters that was put before a steward.",
)

decisions = sa.Table(
    "assay_decisions",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("entity", sa.Text, nullable=False, index=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Column("review_id", sa.ForeignKey(reviews.c.id)),
    sa.Column("note", sa.Text),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("decided_at", Instant, nullable=False),
    sa.Column("undone_by", sa.Text),
    sa.Column("undone_at", Instant),
    comment="One row is a steward's link, separation or override.",
)
