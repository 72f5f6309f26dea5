"""`darpan diff`: a comparison that keeps no state."""

from pathlib import Path

import click

from darpan.cli import options


@click.command()
@options.left
@options.right
@click.option("--key", "keys", multiple=True, metavar="FIELD", help="A key field; repeat it for a composite key.")
@click.option("--config", type=click.Path(path_type=Path), help="A saved-run file, in place of --key.")
@options.members
@options.output_format
@options.out
@options.matches
def diff(
    left: Path,
    right: Path,
    keys: tuple[str, ...],
    config: Path | None,
    members: tuple[str, str] | None,
    output_format: str,
    out: Path | None,
    matches: Path | None,
) -> int:
    """Compare two files once, keeping nothing.

    Exits with 0 for no differences, 1 for differences or records without a key, 2 for an error and 3 for
    nothing to compare.

    \b
    darpan diff shop.csv erp.csv --key order_id --key line
    darpan diff shop.json erp.csv --config orders.yaml --out differences.xlsx
    """
    if bool(keys) == bool(config):
        raise click.UsageError("Give either --key or --config. `darpan init LEFT RIGHT` suggests a key.")
    options.protect_inputs(out, matches, left, right, config)
    from darpan.cli.progress import progress
    from darpan.cli.report import report
    from darpan.saved_runs import one_off

    comparison = one_off.from_file(config, members or ()) if config else one_off.from_keys(keys, members or ())
    with one_off.workspace() as compare:
        with progress() as starting:
            output = compare(comparison, left, right, starting)
        return report(output, output_format, out, matches)
