"""Marks the memberships whose keys came from an id column that their source no longer uses."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("assay_memberships", sa.Column("superseded_at", sa.DateTime))
