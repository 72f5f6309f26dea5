"""Each batch's partition within its saved run, and alerts as events."""

import re
from itertools import count

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("darpan_batches", sa.Column("partition", sa.Text(), nullable=False, server_default=""))
    _name_partitions()
    columns = ["tenant", "saved_run_id", "partition"]
    op.create_index(op.f(f"ix_darpan_batches_{'_'.join(columns)}"), "darpan_batches", columns, unique=True)

    op.add_column("darpan_deliveries", sa.Column("event", sa.JSON(), nullable=False, server_default="{}"))
    deliveries = sa.table("darpan_deliveries", sa.column("id"), sa.column("text"), sa.column("event", sa.JSON))
    for row in op.get_bind().execute(sa.select(deliveries.c.id, deliveries.c.text)).all():
        event = {"type": "chat_text", "text": row.text}
        op.execute(deliveries.update().where(deliveries.c.id == row.id).values(event=sa.literal(event, sa.JSON)))
    op.drop_column("darpan_deliveries", "text")


def _name_partitions() -> None:
    """A day's plain name goes to its first batch that had files."""
    batches = sa.text(
        "SELECT id, tenant, saved_run_id, covers, members, sources, originals FROM darpan_batches ORDER BY created_at"
    ).columns(covers=sa.DateTime, members=sa.JSON, sources=sa.JSON, originals=sa.JSON)
    taken = set()
    for row in sorted(op.get_bind().execute(batches), key=lambda row: not row.originals):
        token = max(each.get("token", "") for each in row.sources.values())
        words = [re.sub(r"^\d{4}-\d\d-\d\d ?", "", token), "-".join(row.members)]
        base = "_".join([f"{row.covers:%Y-%m-%d}", *(re.sub(r"[^\w-]+", "-", each)[:60] for each in words if each)])
        names = (f"{base}_{number}" if number > 1 else base for number in count(1))
        name = next(each for each in names if (row.tenant, row.saved_run_id, each) not in taken)
        taken.add((row.tenant, row.saved_run_id, name))
        update = sa.text('UPDATE darpan_batches SET "partition" = :name WHERE id = :id')
        op.execute(update.bindparams(name=name, id=row.id))
