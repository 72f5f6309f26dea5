"""`darpan save` and `darpan saved`."""

from pathlib import Path

import click

from darpan.cli import options

_COLUMNS = ("id", "kind", "name", "version", "saved_at", "saved_by")


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@options.tenant
def save(files: tuple[Path, ...], tenant: str) -> None:
    """Store saved runs, rule sets, automations and connections: all of them, or none.

    \b
    darpan save orders.yaml
    """
    from darpan.cli.saving import save_files

    for document in save_files(options.operator(tenant), files):
        click.echo(f"Saved {document.kind.replace('_', ' ')} {document.id}.")


@click.group()
def saved() -> None:
    """Saved runs and rule sets, with their history."""


@saved.command("list")
@options.tenant
@options.output_format
def list_saved(tenant: str, output_format: str) -> None:
    """List them as they stand."""
    from darpan.cli.tables import print_rows
    from darpan.saved_runs.versions import list_current

    caller = options.operator(tenant)
    print_rows([*list_current(caller).items, *list_current(caller, "rule_set").items], _COLUMNS, output_format)


@saved.command()
@click.argument("id_", metavar="ID")
@options.tenant
@options.output_format
def history(id_: str, tenant: str, output_format: str) -> None:
    """List every version of one. JSON holds their text."""
    from darpan.cli.tables import print_rows
    from darpan.saved_runs.versions import versions

    print_rows(versions(options.operator(tenant), id_), _COLUMNS, output_format)


@saved.command()
@click.argument("id_", metavar="ID")
@click.option("--rule-set", is_flag=True, help="ID names a rule set.")
@options.tenant
def delete(id_: str, rule_set: bool, tenant: str) -> None:
    """Delete one. Its versions, run results and outputs stay."""
    from darpan.saved_runs import versions as saved_runs

    saved_runs.delete(options.operator(tenant), id_, "rule_set" if rule_set else "saved_run")
