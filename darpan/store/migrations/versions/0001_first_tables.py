"""The first tables, and the tenant `default`."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "darpan_sign_in_attempts",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_sign_in_attempts")),
    )
    op.create_index(op.f("ix_darpan_sign_in_attempts_name"), "darpan_sign_in_attempts", ["name"], unique=False)
    op.create_table(
        "darpan_tenants",
        sa.Column("slug", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("slug", name=op.f("pk_darpan_tenants")),
    )
    op.create_table(
        "darpan_users",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_darpan_users")),
    )
    op.create_table(
        "darpan_annotations",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("saved_run_id", sa.Text(), nullable=False),
        sa.Column("difference", sa.Text(), nullable=False),
        sa.Column("compare_id", sa.LargeBinary(), nullable=False),
        sa.Column("values", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f("fk_darpan_annotations_tenant")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_annotations")),
    )
    op.create_index(
        op.f("ix_darpan_annotations_tenant_saved_run_id_difference"),
        "darpan_annotations",
        ["tenant", "saved_run_id", "difference"],
        unique=False,
    )
    op.create_table(
        "darpan_batches",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("saved_run_id", sa.Text(), nullable=False),
        sa.Column("members", sa.JSON(), nullable=False),
        sa.Column("covers", sa.DateTime(), nullable=False),
        sa.Column("window", sa.JSON(), nullable=False),
        sa.Column("sources", sa.JSON(), nullable=False),
        sa.Column("originals", sa.JSON(), nullable=False),
        sa.Column("stages", sa.JSON(), nullable=False),
        sa.Column("expired", sa.Boolean(), nullable=False),
        sa.Column("claimed_by", sa.Text(), nullable=True),
        sa.Column("claimed_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f("fk_darpan_batches_tenant")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_batches")),
        sa.UniqueConstraint("key", name=op.f("uq_darpan_batches_key")),
    )
    op.create_index(
        op.f("ix_darpan_batches_tenant_saved_run_id_covers"),
        "darpan_batches",
        ["tenant", "saved_run_id", "covers"],
        unique=False,
    )
    op.create_table(
        "darpan_chat_spaces",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=True),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("free_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f("fk_darpan_chat_spaces_tenant")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_chat_spaces")),
        sa.UniqueConstraint("tenant", "name", name=op.f("uq_darpan_chat_spaces_tenant_name")),
    )
    op.create_table(
        "darpan_connections",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("slug", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f("fk_darpan_connections_tenant")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_connections")),
        sa.UniqueConstraint("tenant", "slug", name=op.f("uq_darpan_connections_tenant_slug")),
    )
    op.create_table(
        "darpan_definitions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("slug", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("document", sa.JSON(), nullable=False),
        sa.Column("current", sa.Boolean(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f("fk_darpan_definitions_tenant")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_definitions")),
        sa.UniqueConstraint(
            "tenant", "kind", "slug", "version", name=op.f("uq_darpan_definitions_tenant_kind_slug_version")
        ),
    )
    op.create_table(
        "darpan_uploads",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("location", sa.Text(), nullable=False),
        sa.Column("original", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f("fk_darpan_uploads_tenant")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_uploads")),
    )
    op.create_table(
        "darpan_automations",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("slug", sa.Text(), nullable=False),
        sa.Column("saved_run_id", sa.Text(), nullable=False),
        sa.Column("chat_space_id", sa.Text(), nullable=True),
        sa.Column("document", sa.JSON(), nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("scheduled_until", sa.DateTime(), nullable=False),
        sa.Column("watch", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["chat_space_id"], ["darpan_chat_spaces.id"], name=op.f("fk_darpan_automations_chat_space_id")
        ),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f("fk_darpan_automations_tenant")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_automations")),
        sa.UniqueConstraint("tenant", "slug", name=op.f("uq_darpan_automations_tenant_slug")),
    )
    op.create_table(
        "darpan_memberships",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("default_chat_space_id", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["default_chat_space_id"],
            ["darpan_chat_spaces.id"],
            name=op.f("fk_darpan_memberships_default_chat_space_id"),
            ondelete="SET NULL",
        ),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f("fk_darpan_memberships_tenant")),
        sa.ForeignKeyConstraint(["user"], ["darpan_users.name"], name=op.f("fk_darpan_memberships_user")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_memberships")),
        sa.UniqueConstraint("tenant", "user", name=op.f("uq_darpan_memberships_tenant_user")),
    )
    op.create_table(
        "darpan_run_results",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("saved_run_id", sa.Text(), nullable=False),
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=True),
        sa.Column("trigger", sa.Text(), nullable=False),
        sa.Column("launcher", sa.Text(), nullable=False),
        sa.Column("automation_id", sa.Text(), nullable=True),
        sa.Column("requested_by", sa.Text(), nullable=False),
        sa.Column("dagster_run_id", sa.Text(), nullable=True),
        sa.Column("stage", sa.Text(), nullable=True),
        sa.Column("content", sa.Text(), nullable=True),
        sa.Column("retryable", sa.Boolean(), nullable=False),
        sa.Column("summary", sa.JSON(), nullable=True),
        sa.Column("updated_at", sa.DateTime(), nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=True),
        sa.Column("notified_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["batch_id"], ["darpan_batches.id"], name=op.f("fk_darpan_run_results_batch_id")),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f("fk_darpan_run_results_tenant")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_run_results")),
    )
    op.create_index(op.f("ix_darpan_run_results_batch_id"), "darpan_run_results", ["batch_id"], unique=False)
    op.create_index(op.f("ix_darpan_run_results_content"), "darpan_run_results", ["content"], unique=False)
    op.create_index(
        op.f("ix_darpan_run_results_dagster_run_id"), "darpan_run_results", ["dagster_run_id"], unique=False
    )
    op.create_index(op.f("ix_darpan_run_results_notified_at"), "darpan_run_results", ["notified_at"], unique=False)
    op.create_index(op.f("ix_darpan_run_results_status"), "darpan_run_results", ["status"], unique=False)
    op.create_index(
        op.f("ix_darpan_run_results_tenant_created_at"),
        "darpan_run_results",
        ["tenant", "created_at"],
        unique=False,
    )
    op.create_index(
        op.f("ix_darpan_run_results_tenant_saved_run_id_created_at"),
        "darpan_run_results",
        ["tenant", "saved_run_id", "created_at"],
        unique=False,
    )
    op.create_table(
        "darpan_deliveries",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("run_result_id", sa.Text(), nullable=False),
        sa.Column("chat_space_id", sa.Text(), nullable=True),
        sa.Column("space_name", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["chat_space_id"],
            ["darpan_chat_spaces.id"],
            name=op.f("fk_darpan_deliveries_chat_space_id"),
            ondelete="SET NULL",
        ),
        sa.ForeignKeyConstraint(
            ["run_result_id"], ["darpan_run_results.id"], name=op.f("fk_darpan_deliveries_run_result_id")
        ),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f("fk_darpan_deliveries_tenant")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_deliveries")),
        sa.UniqueConstraint(
            "run_result_id", "chat_space_id", name=op.f("uq_darpan_deliveries_run_result_id_chat_space_id")
        ),
    )
    op.create_index(op.f("ix_darpan_deliveries_state"), "darpan_deliveries", ["state"], unique=False)
    op.create_table(
        "darpan_executions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("automation_id", sa.Text(), nullable=False),
        sa.Column("run_result_id", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("stamps", sa.JSON(), nullable=False),
        sa.Column("follow_up", sa.Boolean(), nullable=False),
        sa.Column("note", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["run_result_id"], ["darpan_run_results.id"], name=op.f("fk_darpan_executions_run_result_id")
        ),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f("fk_darpan_executions_tenant")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_executions")),
        sa.UniqueConstraint("run_result_id", name=op.f("uq_darpan_executions_run_result_id")),
    )
    op.create_index(op.f("ix_darpan_executions_follow_up"), "darpan_executions", ["follow_up"], unique=False)
    op.create_index(
        op.f("ix_darpan_executions_tenant_automation_id_token"),
        "darpan_executions",
        ["tenant", "automation_id", "token"],
        unique=False,
    )
    op.create_table(
        "darpan_outputs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("run_result_id", sa.Text(), nullable=False),
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.Column("saved_run_id", sa.Text(), nullable=False),
        sa.Column("saved_run_name", sa.Text(), nullable=False),
        sa.Column("definition_id", sa.Text(), nullable=False),
        sa.Column("rule_set_id", sa.Text(), nullable=True),
        sa.Column("comparison", sa.JSON(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("summary", sa.JSON(), nullable=False),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("location", sa.Text(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["darpan_batches.id"], name=op.f("fk_darpan_outputs_batch_id")),
        sa.ForeignKeyConstraint(
            ["definition_id"], ["darpan_definitions.id"], name=op.f("fk_darpan_outputs_definition_id")
        ),
        sa.ForeignKeyConstraint(["rule_set_id"], ["darpan_definitions.id"], name=op.f("fk_darpan_outputs_rule_set_id")),
        sa.ForeignKeyConstraint(
            ["run_result_id"], ["darpan_run_results.id"], name=op.f("fk_darpan_outputs_run_result_id")
        ),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f("fk_darpan_outputs_tenant")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_outputs")),
        sa.UniqueConstraint("run_result_id", name=op.f("uq_darpan_outputs_run_result_id")),
    )
    op.create_index(op.f("ix_darpan_outputs_batch_id"), "darpan_outputs", ["batch_id"], unique=False)
    op.create_index(
        op.f("ix_darpan_outputs_tenant_created_at"), "darpan_outputs", ["tenant", "created_at"], unique=False
    )
    op.create_index(
        op.f("ix_darpan_outputs_tenant_saved_run_id_created_at"),
        "darpan_outputs",
        ["tenant", "saved_run_id", "created_at"],
        unique=False,
    )
    op.create_table(
        "darpan_subscriptions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("run_result_id", sa.Text(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("chat_space_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["chat_space_id"], ["darpan_chat_spaces.id"], name=op.f("fk_darpan_subscriptions_chat_space_id")
        ),
        sa.ForeignKeyConstraint(
            ["run_result_id"], ["darpan_run_results.id"], name=op.f("fk_darpan_subscriptions_run_result_id")
        ),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f("fk_darpan_subscriptions_tenant")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_subscriptions")),
        sa.UniqueConstraint("run_result_id", "user", name=op.f("uq_darpan_subscriptions_run_result_id_user")),
    )
    op.create_table(
        "darpan_tokens",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("membership_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(
            ["membership_id"],
            ["darpan_memberships.id"],
            name=op.f("fk_darpan_tokens_membership_id"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f("fk_darpan_tokens_tenant")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_tokens")),
        sa.UniqueConstraint("digest", name=op.f("uq_darpan_tokens_digest")),
    )
    op.create_table(
        "darpan_ledgers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("output_id", sa.Text(), nullable=False),
        sa.Column("after", sa.Text(), nullable=True),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.Column("location", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["output_id"], ["darpan_outputs.id"], name=op.f("fk_darpan_ledgers_output_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["darpan_tenants.slug"], name=op.f("fk_darpan_ledgers_tenant")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_darpan_ledgers")),
        sa.UniqueConstraint("output_id", name=op.f("uq_darpan_ledgers_output_id")),
    )
    op.execute("INSERT INTO darpan_tenants (slug, label) VALUES ('default', 'Default')")
