"""Alembic runs this with the connection that `Database` gives it."""

from alembic import context

from darpan.store.base import Table
from darpan.store.database import VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Table.metadata,
    version_table=VERSION_TABLE,
    render_as_batch=True,
)
context.run_migrations()
