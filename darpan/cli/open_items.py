"""List what stands open, and withdraw a batch."""

from datetime import datetime
from pathlib import Path

import click

from darpan.cli import options


@click.command("open")
@click.argument("saved_run")
@click.option("--as-of", type=options.DAY, help="By default, the day of the latest batch.")
@options.members
@options.tenant
@options.output_format
@options.file_option("--out", "Write every item to this .json, .csv, .parquet or .xlsx file.")
def open_(
    saved_run: str,
    as_of: datetime | None,
    members: tuple[str, str] | None,
    tenant: str,
    output_format: str,
    out: Path | None,
) -> None:
    """List the differences that stand open, with their ages and reviews.

    \b
    darpan open bank --as-of 2026-11-30 --out november.xlsx
    """
    from darpan.cli.report_items import report_items
    from darpan.review.open_items import open_items

    found = open_items(options.operator(tenant), saved_run, members or (), as_of.date() if as_of else None)
    report_items(found, output_format, out)


@click.command()
@click.argument("run_result")
@options.tenant
def withdraw(run_result: str, tenant: str) -> None:
    """Take back the batch of a run result, and redo the later batches without it."""
    from darpan.cli.runs import require_caught_up
    from darpan.review import withdraw
    from darpan.store.runs import Launcher
    from darpan_dagster.launching.execute import execute_and_alert

    caller = options.operator(tenant)
    if redo := withdraw.withdraw(caller, run_result, Launcher.CALLER):
        execute_and_alert(caller.app, redo.id)
    click.echo(f"Withdrew the batch of run result {run_result}.")
    require_caught_up(caller, run_result)
