"""`darpan outputs`."""

from pathlib import Path

import click

from darpan.cli import options


@click.group()
def outputs() -> None:
    """Generated outputs. The ID of its run result also names an output."""


@outputs.command("list")
@click.argument("saved_run", required=False)
@options.tenant
@options.output_format
def list_outputs(saved_run: str | None, tenant: str, output_format: str) -> None:
    """List them, newest first."""
    from darpan.cli.tables import print_rows
    from darpan.runs.outputs import list_outputs

    columns = ("id", "saved_run", "saved_run_name", "status", "differences", "created_at", "created_by")
    print_rows(list_outputs(options.operator(tenant), saved_run).items, columns, output_format)


@outputs.command()
@click.argument("id_", metavar="ID")
@options.tenant
@options.output_format
@options.out
@options.matches
def show(id_: str, tenant: str, output_format: str, out: Path | None, matches: Path | None) -> None:
    """Show one. JSON also holds the files' hashes and the definition that made it.

    \b
    darpan outputs show 5f0c2a91d3b47e68 --out report.html
    """
    from darpan.cli.report import report_stored

    options.protect_inputs(out, matches)
    report_stored(options.operator(tenant), id_, output_format, out, matches)


@outputs.command()
@click.argument("run_result")
@options.tenant
@options.output_format
@options.out
def base(run_result: str, tenant: str, output_format: str, out: Path | None) -> None:
    """Show the base diffs of a run result that a rule failed."""
    from darpan.cli.report import report
    from darpan.runs.outputs import base_diffs

    with base_diffs(options.operator(tenant), run_result) as output:
        report(output, output_format, out)


@outputs.command()
@click.argument("id_", metavar="ID")
@options.tenant
def delete(id_: str, tenant: str) -> None:
    """Delete one, with its files."""
    from darpan.runs import outputs

    outputs.delete(options.operator(tenant), id_)
    click.echo(f"Deleted output {id_}.")
