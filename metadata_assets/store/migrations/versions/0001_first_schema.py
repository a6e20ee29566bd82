"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "assay_contents",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("hash"),
        comment="One row is one thing said, kept once however often it is said.",
    )
    op.create_table(
        "assay_entities",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("model", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
        comment="One row is an entity as last certified: the version of its ids, its settings and its model.",
    )
    op.create_table(
        "assay_events",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("received_at", sa.DateTime(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("hash"),
        comment="One row is an OpenLineage event as it arrived.",
    )
    op.create_table(
        "assay_findings",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("opened_at", sa.DateTime(), nullable=False),
        sa.Column("closed_at", sa.DateTime(), nullable=True),
        sa.Column("closed_by", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        comment="One row is one thing that needed attention, open or closed.",
    )
    op.create_index("assay_findings_state", "assay_findings", ["state", "kind"], unique=False)
    op.create_table(
        "assay_harvests",
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("harvested_at", sa.DateTime(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("source"),
        comment="One row is the last harvest of a source that succeeded.",
    )
    op.create_table(
        "assay_identities",
        sa.Column("mdm_id", sa.Text(), nullable=False),
        sa.Column("entity", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("merged_into", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("mdm_id"),
        comment="One row is an mdm_id that was ever given out. A retired one names the id it merged into.",
        sqlite_with_rowid=False,
    )
    op.create_table(
        "assay_landings",
        sa.Column("table_name", sa.Text(), nullable=False),
        sa.Column("landed_at", sa.DateTime(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("row_count", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("table_name"),
        comment="One row is the hub's current copy of a source table.",
    )
    op.create_table(
        "assay_ledger",
        sa.Column("sequence", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("entry", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("sequence"),
        comment="One row is a decision. The entry holds the hash of the one before.",
    )
    op.create_table(
        "assay_memberships",
        sa.Column("entity", sa.Text(), nullable=False),
        sa.Column("record_key", sa.Text(), nullable=False),
        sa.Column("valid_from", sa.DateTime(), nullable=False),
        sa.Column("valid_to", sa.DateTime(), nullable=True),
        sa.Column("mdm_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("entity", "record_key", "valid_from"),
        comment="One row is an interval in which a source record belonged to an mdm_id.",
        sqlite_with_rowid=False,
    )
    op.create_table(
        "assay_nodes",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("namespace", "name", name="assay_nodes_name"),
        comment="One row is a dataset or a consumer that something has named.",
    )
    op.create_table(
        "assay_publications",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("entity", sa.Text(), nullable=False),
        sa.Column("published_at", sa.DateTime(), nullable=False),
        sa.Column("versions", sa.JSON(), nullable=False),
        sa.Column("decisions_version", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        comment="One row is the versions of an entity's Delta tables that belong together.",
    )
    op.create_index(op.f("ix_assay_publications_entity"), "assay_publications", ["entity"], unique=False)
    op.create_table(
        "assay_reviews",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("entity", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("left_key", sa.Text(), nullable=False),
        sa.Column("right_key", sa.Text(), nullable=False),
        sa.Column("left_mdm_id", sa.Text(), nullable=True),
        sa.Column("right_mdm_id", sa.Text(), nullable=True),
        sa.Column("score", sa.Float(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("domain", sa.Text(), nullable=False),
        sa.Column("assignee", sa.Text(), nullable=False),
        sa.Column("opened_at", sa.DateTime(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        comment="One row is a pair of clusters that was put before a steward.",
    )
    op.create_index("assay_reviews_state", "assay_reviews", ["state", "entity"], unique=False)
    op.create_table(
        "assay_runs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("job_namespace", sa.Text(), nullable=False),
        sa.Column("job_name", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("event_time", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        comment="One row is a run of a job, in its furthest known state.",
    )
    op.create_table(
        "assay_decisions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("entity", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("review_id", sa.Integer(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("decided_at", sa.DateTime(), nullable=False),
        sa.Column("undone_by", sa.Text(), nullable=True),
        sa.Column("undone_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(
            ["review_id"],
            ["assay_reviews.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        comment="One row is a steward's link, separation or override.",
    )
    op.create_index(op.f("ix_assay_decisions_entity"), "assay_decisions", ["entity"], unique=False)
    op.create_table(
        "assay_facts",
        sa.Column("node_id", sa.Integer(), nullable=False),
        sa.Column("aspect", sa.Text(), nullable=False),
        sa.Column("witness", sa.Text(), nullable=False),
        sa.Column("valid_from", sa.DateTime(), nullable=False),
        sa.Column("valid_to", sa.DateTime(), nullable=True),
        sa.Column("content_hash", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["content_hash"],
            ["assay_contents.hash"],
        ),
        sa.ForeignKeyConstraint(
            ["node_id"],
            ["assay_nodes.id"],
        ),
        sa.PrimaryKeyConstraint("node_id", "aspect", "witness", "valid_from"),
        comment="One row is an interval in which a witness held to one content. Derived from observations.",
    )
    op.create_index("assay_facts_content", "assay_facts", ["content_hash"], unique=False)
    op.create_index("assay_facts_witness", "assay_facts", ["witness", "aspect"], unique=False)
    op.create_table(
        "assay_links",
        sa.Column("content_hash", sa.Text(), nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("source_column", sa.Text(), nullable=True),
        sa.Column("target_column", sa.Text(), nullable=True),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("subtype", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["content_hash"],
            ["assay_contents.hash"],
        ),
        sa.ForeignKeyConstraint(
            ["source_id"],
            ["assay_nodes.id"],
        ),
        comment="One row is an input that a content names, for every node that has that content.",
    )
    op.create_index("assay_links_content", "assay_links", ["content_hash"], unique=False)
    op.create_index("assay_links_source", "assay_links", ["source_id"], unique=False)
    op.create_table(
        "assay_observations",
        sa.Column("node_id", sa.Integer(), nullable=False),
        sa.Column("aspect", sa.Text(), nullable=False),
        sa.Column("witness", sa.Text(), nullable=False),
        sa.Column("event_time", sa.DateTime(), nullable=False),
        sa.Column("content_hash", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["node_id"],
            ["assay_nodes.id"],
        ),
        sa.PrimaryKeyConstraint("node_id", "aspect", "witness", "event_time", "content_hash"),
        comment="One row is a witness saying one thing about a node at one time. An empty hash retracts.",
    )
