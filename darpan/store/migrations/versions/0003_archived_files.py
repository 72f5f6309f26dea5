"""The files that automations have archived, and a connection's refused sign-in."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("darpan_connections", sa.Column("refused_at", sa.DateTime(), nullable=True))
    name = "darpan_archived_files"
    archived = op.create_table(
        name,
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        *(sa.Column(each, sa.Text(), nullable=False) for each in ("automation_id", "side", "token", "connection")),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("archived_as", sa.Text(), nullable=True),
        sa.Column("version", sa.Text(), nullable=True),
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["darpan_batches.id"], name=op.f(f"fk_{name}_batch_id")),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f(f"fk_{name}_tenant")),
        sa.PrimaryKeyConstraint("id", name=op.f(f"pk_{name}")),
    )
    op.create_index(op.f(f"ix_{name}_tenant_automation_id_token"), name, ["tenant", "automation_id", "token"])
    op.bulk_insert(archived, _archived_so_far())


def _archived_so_far() -> list[dict[str, object]]:
    """Where they went was not recorded, so their batches' originals stand in for them."""
    executions = sa.text(
        "SELECT e.id, e.tenant, e.created_at, e.automation_id, e.token, r.batch_id, e.stamps, b.sources"
        " FROM darpan_executions e JOIN darpan_run_results r ON r.id = e.run_result_id"
        " JOIN darpan_batches b ON b.id = r.batch_id ORDER BY e.created_at"
    ).columns(created_at=sa.DateTime, stamps=sa.JSON, sources=sa.JSON)
    latest = {}
    for row in op.get_bind().execute(executions).mappings():
        for side in (side for side, stamp in row["stamps"].items() if stamp == "archived"):
            source = row["sources"][side]
            latest[row["tenant"], row["automation_id"], side, row["token"], source["path"]] = {
                **{name: row[name] for name in ("tenant", "created_at", "automation_id", "token", "batch_id")},
                **{name: source[name] for name in ("connection", "path")},
                "id": f"{row['id']}-{side}",
                "side": side,
            }
    return list(latest.values())
