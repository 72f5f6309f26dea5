"""Revoked users, the process that works on a run result, and what its alert may say."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("darpan_memberships", sa.Column("revoked_at", sa.DateTime(), nullable=True))
    op.add_column("darpan_run_results", sa.Column("worker", sa.Text(), nullable=True))
    op.add_column("darpan_run_results", sa.Column("alert_message", sa.Text(), nullable=True))
    op.add_column("darpan_run_results", sa.Column("warnings", sa.JSON(), nullable=True))
