"""`darpan spaces` and `darpan alerts`."""

import csv
from typing import TextIO

import click

from darpan.cli import options
from darpan_spark.errors import InvalidDefinition, counted

_name = click.argument("name")


@click.group()
def spaces() -> None:
    """Google Chat spaces. A webhook is stored encrypted and never shown."""


@spaces.command()
@_name
@options.tenant
def add(name: str, tenant: str) -> None:
    """Add a space. Its webhook is asked for, or read from standard input, so that no history holds it.

    \b
    darpan spaces add Finance < webhook.txt
    """
    from darpan.alerts import chat_spaces

    click.echo(chat_spaces.save(options.operator(tenant), name=name, webhook=options.secret("Webhook URL")).id)


@spaces.command()
@_name
@click.option("--rename", metavar="NAME")
@click.option("--webhook", is_flag=True, help="Ask for a new webhook.")
@click.option("--active/--inactive", default=None)
@options.tenant
def edit(name: str, rename: str | None, webhook: bool, active: bool | None, tenant: str) -> None:
    """Rename a space, replace its webhook, or turn it off or on."""
    from darpan.alerts import chat_spaces

    chat_spaces.save(
        options.operator(tenant),
        name,
        name=rename,
        webhook=options.secret("Webhook URL") if webhook else None,
        active=active,
    )


@spaces.command("list")
@options.tenant
@options.output_format
def list_spaces(tenant: str, output_format: str) -> None:
    """List them."""
    from darpan.alerts import chat_spaces
    from darpan.cli.tables import print_rows

    rows = chat_spaces.list_spaces(options.operator(tenant)).items
    print_rows(rows, ("id", "name", "active", "has_webhook"), output_format)


@spaces.command()
@_name
@options.tenant
def delete(name: str, tenant: str) -> None:
    """Delete a space that no automation or subscription uses."""
    from darpan.alerts import chat_spaces

    chat_spaces.delete(options.operator(tenant), name)


@spaces.command("import")
@click.argument("file", type=click.File(encoding="utf-8-sig", errors="replace"))
def import_settings(file: TextIO) -> None:
    """Import single-webhook settings from a CSV file of tenant and URL. Repeating it changes nothing.

    Each becomes a space named "Default space", to which the tenant's automations without a space are linked.
    """
    from darpan.alerts import chat_spaces

    rows = [[cell.strip() for cell in row] for row in csv.reader(file) if any(row)]
    if any(len(row) != 2 for row in rows):
        raise InvalidDefinition(f"{file.name}: each line must hold a tenant, a comma and a webhook URL.")
    if rows and rows[0][0].lower().startswith("tenant") and "://" not in rows[0][1]:
        del rows[0]
    settings = [(tenant, url) for tenant, url in rows if url]
    for tenant, new, linked in chat_spaces.import_legacy(options.operator().app, settings):
        click.echo(f"{tenant}: {'added' if new else 'already had'} the space, linked {counted(linked, 'automation')}.")


@click.group()
def alerts() -> None:
    """The messages that Darpan owes or has sent."""


@alerts.command("list")
@click.option("--all", "everything", is_flag=True, help="Include those that were sent.")
@options.tenant
@options.output_format
def list_alerts(everything: bool, tenant: str, output_format: str) -> None:
    """List those that are not delivered, and why."""
    from darpan.alerts import delivery
    from darpan.cli.tables import print_rows

    rows = delivery.list_deliveries(options.operator(tenant), undelivered=not everything)
    print_rows(rows, ("run_result", "space", "state", "attempts", "error", "created_at"), output_format)


@alerts.command()
@options.tenant
def retry(tenant: str) -> None:
    """Send the failed ones again."""
    from darpan.alerts import delivery

    caller = options.operator(tenant)
    click.echo(f"Queued {counted(delivery.retry_failed(caller), 'alert')} again.")
    delivery.deliver(caller.app, seconds=20)
