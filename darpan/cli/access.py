"""`darpan tenant`, `darpan user` and `darpan rotate-key`."""

import click

from darpan.cli import options
from darpan_spark.errors import counted, listed

_name = click.argument("name")


@click.group()
def tenant() -> None:
    """Tenants. `default` exists from the start."""


@tenant.command("add")
@click.argument("slug")
@click.option("--label", help="The name that pages and alerts show.")
def add_tenant(slug: str, label: str | None) -> None:
    """Add a tenant, or relabel one."""
    from darpan.access import users

    users.add_tenant(options.operator().app, slug, label)


@tenant.command("list")
@options.output_format
def list_tenants(output_format: str) -> None:
    """List them."""
    from darpan.access import users
    from darpan.cli.tables import print_rows

    print_rows(users.list_tenants(options.operator().app), ("slug", "label"), output_format)


@click.group()
def user() -> None:
    """Users of the API and the review pages."""


@user.command("add")
@_name
@click.option("--role", type=click.Choice(["admin", "member", "viewer"]), required=True)
@options.tenant
def add_user(name: str, role: str, tenant: str) -> None:
    """Add a user to a tenant, or change their role, and print a new API token.

    \b
    TOKEN=$(darpan user add finance --tenant default --role member)
    """
    from darpan.access import users
    from darpan.access.caller import Role

    click.echo(users.add_user(options.operator(tenant), name, Role[role.upper()]))


@user.command()
@_name
def password(name: str) -> None:
    """Ask for a user's password for the review pages, or read it from standard input."""
    from darpan.access import sign_in

    if reopened := sign_in.set_password(options.operator().app, name, options.secret("Password", confirm=True)):
        click.echo(f"{name} is no longer locked out of {listed(reopened)}.", err=True)


@user.command("list")
@options.tenant
@options.output_format
def list_users(tenant: str, output_format: str) -> None:
    """List a tenant's users."""
    from darpan.access import users
    from darpan.cli.tables import print_rows

    print_rows(users.list_users(options.operator(tenant)), ("name", "role", "revoked"), output_format)


@user.command()
@_name
@options.tenant
def revoke(name: str, tenant: str) -> None:
    """Lock a user out of a tenant, until `user add` or `user password` lets them in again."""
    from darpan.access import users

    users.revoke(options.operator(tenant), name)


@user.command()
@_name
@options.tenant
def remove(name: str, tenant: str) -> None:
    """Remove a user from a tenant."""
    from darpan.access import users

    users.remove_user(options.operator(tenant), name)


@click.command("rotate-key")
def rotate_key() -> None:
    """Encrypt every stored secret under a new key.

    With DARPAN_SECRET_KEY, first set it to NEW,OLD and afterwards to NEW. Without it, secret.key is replaced.
    """
    from darpan.access.vault import Vault

    click.echo(f"Encrypted {counted(Vault(options.operator().app).rotate(), 'secret')} under the new key.")
