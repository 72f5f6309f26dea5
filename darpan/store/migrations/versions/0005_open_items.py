"""Histories that outlive their outputs, and each batch's place among the others."""

import re

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name in ("place", "name"):
        op.add_column("darpan_batches", sa.Column(name, sa.Text(), nullable=False, server_default=""))
    op.add_column("darpan_batches", sa.Column("withdrawn_by", sa.Text()))
    for name in ("place", "since", "identified_by"):
        op.add_column("darpan_annotations", sa.Column(name, sa.Text()))
    histories = op.create_table(
        "darpan_histories",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("run_result_id", sa.Text(), nullable=False),
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.Column("current", sa.Boolean(), nullable=False),
        sa.Column("snapshot", sa.Boolean(), nullable=False),
        sa.Column("comparison", sa.JSON(), nullable=False),
        sa.Column("follows", sa.Text(), nullable=False),
        sa.Column("leaves", sa.Text(), nullable=False),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.Column("location", sa.Text()),
        sa.Column("shares", sa.JSON(), nullable=False),
        *(
            sa.ForeignKeyConstraint([column], [target], name=op.f(f"fk_darpan_histories_{column}"))
            for column, target in {
                "tenant": "darpan_tenants.slug",
                "run_result_id": "darpan_run_results.id",
                "batch_id": "darpan_batches.id",
            }.items()
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_histories")),
        sa.UniqueConstraint("run_result_id", name=op.f("uq_darpan_histories_run_result_id")),
    )
    op.create_index(op.f("ix_darpan_histories_batch_id"), "darpan_histories", ["batch_id"])
    op.create_index(
        op.f("ix_darpan_batches_tenant_saved_run_id_place"), "darpan_batches", ["tenant", "saved_run_id", "place"]
    )
    _place_batches()
    _move_histories(histories)
    op.drop_table("darpan_ledgers")
    # An acceptance had no batch. It counts as made on the latest, so the next one writes it off.
    op.execute(
        "UPDATE darpan_annotations SET place = (SELECT max(b.place) FROM darpan_batches b "
        "JOIN darpan_histories h ON h.batch_id = b.id "
        "WHERE b.tenant = darpan_annotations.tenant AND b.saved_run_id = darpan_annotations.saved_run_id)"
    )


def _place_batches() -> None:
    """They keep their order, and come before any batch that is made later for the same day."""
    batches = sa.text("SELECT id, covers, sources FROM darpan_batches ORDER BY covers, created_at")
    update = sa.text("UPDATE darpan_batches SET place = :place, name = :name WHERE id = :id")
    for number, row in enumerate(op.get_bind().execute(batches.columns(covers=sa.DateTime, sources=sa.JSON)).all()):
        name = re.sub(r"^\d{4}-\d\d-\d\d ?", "", max(each.get("token", "") for each in row.sources.values()))
        op.execute(update.bindparams(place=f"{row.covers.date().isoformat()} {number:012}", name=name, id=row.id))


def _move_histories(histories: sa.Table) -> None:
    found = sa.text(
        'SELECT l.id, l.tenant, l.created_at, l."after", l.counts, l.location, o.run_result_id, o.batch_id, '
        "o.comparison, d.document, EXISTS (SELECT 1 FROM darpan_batches e WHERE e.tenant = b.tenant "
        "AND e.saved_run_id = b.saved_run_id AND e.expired AND e.place < b.place) AS after_expiry "
        "FROM darpan_ledgers l JOIN darpan_outputs o ON o.id = l.output_id JOIN darpan_batches b ON b.id = o.batch_id "
        "JOIN darpan_definitions d ON d.id = o.definition_id ORDER BY o.created_at"
    ).columns(created_at=sa.DateTime, counts=sa.JSON, comparison=sa.JSON, document=sa.JSON)
    rows = op.get_bind().execute(found).all()
    latest, known = {row.batch_id: row.id for row in rows}, {row.id for row in rows}
    for row in rows:
        mode = {name: row.document[name] for name in ("batches", "late_arrival_days") if name in row.document}
        same = ("id", "tenant", "created_at", "run_result_id", "batch_id", "counts", "location")
        values = {
            **{name: getattr(row, name) for name in same},
            "current": latest[row.batch_id] == row.id,
            "snapshot": mode.get("batches", "snapshot") == "snapshot",
            "comparison": {**row.comparison, **mode},
            "follows": "lost" if row.after and row.after not in known and row.after_expiry else row.after or "",
            "leaves": row.id,
            "shares": [],
        }
        op.get_bind().execute(histories.insert(), values)
