"""The five stages. Dagster's UI shows their docstrings."""

import dagster as dg

from darpan.runs import materialize
from darpan.runs.attempt import Attempt
from darpan.sources.origins import originals_of
from darpan_dagster.assets.metadata import accounting, by_rule, plain, schema, table
from darpan_dagster.assets.step import GROUP, Result, advice, batches, stage, without_data
from darpan_spark.output.published import BASE_NAMES, DIFFERENCES, RULE_NAMES
from darpan_spark.runtime.engine import Engine
from darpan_spark.sides import SIDES

Context = dg.AssetExecutionContext
Held = dg.ResourceParam[Attempt]
Spark = dg.ResourceParam[Engine]


def _differences(names: tuple[str, ...] | list[str]) -> dict[str, dg.TableSchema]:
    return {"dagster/column_schema": schema((name, str(DIFFERENCES.field(name).type)) for name in names)}


@dg.asset(partitions_def=batches, group_name=GROUP, kinds={"parquet"})
def staged_sources(context: Context, attempt: Held) -> Result:
    """Both inputs: their original bytes, and their records as Parquet of text columns with row numbers."""
    with stage(context, attempt):
        if not (staged := materialize.staged_sources(attempt)):
            return without_data(context, attempt)
        label, originals = attempt.comparison.label, originals_of(attempt.batch)
        rows = [
            (label(s), each.name, each.rows, originals[s].size, originals[s].sha256) for s, each in staged.sides.items()
        ]
        fields = ((f"{side}.{field}", "text") for side, each in staged.sides.items() for field in each.fields)
        return dg.MaterializeResult(
            metadata={
                "summary": dg.MetadataValue.md(table(["Source", "File", "Rows", "Bytes", "SHA-256"], rows)),
                "dagster/row_count": sum(each.rows for each in staged.sides.values()),
                "dagster/column_schema": schema(fields),
            }
        )


@dg.asset(
    partitions_def=batches,
    group_name=GROUP,
    deps=[staged_sources],
    kinds={"pyspark"},
    metadata={"dagster/column_schema": schema([("compare_id", "string"), ("row", "int64")])},
    check_specs=[dg.AssetCheckSpec("no_dropped_keys", asset="normalized_datasets", description="No key is blank.")],
)
def normalized_datasets(context: Context, attempt: Held, engine: Spark) -> Result:
    """The records that pass `where`, each with a valid compare ID. Those with a blank key are set aside."""
    with stage(context, attempt):
        if attempt.outcome:
            return without_data(context, attempt)
        found = materialize.normalized_datasets(attempt, engine)
        rows = [
            (attempt.comparison.label(s), found.records(s), each.filtered, each.no_key)
            for s, each in found.sides.items()
        ]
        return dg.MaterializeResult(
            metadata={
                "summary": dg.MetadataValue.md(table(["Source", "To compare", "Filtered", "Blank key"], rows)),
                "dagster/row_count": sum(map(found.records, SIDES)),
            },
            check_results=advice(context, no_dropped_keys=sum(each.no_key for each in found.sides.values())),
        )


@dg.asset(
    partitions_def=batches,
    group_name=GROUP,
    deps=[normalized_datasets],
    kinds={"pyspark"},
    metadata=_differences(BASE_NAMES),
    check_specs=[
        dg.AssetCheckSpec(
            "no_duplicate_keys", asset="base_diffs", description="Each key is held by one record a side."
        ),
        dg.AssetCheckSpec("keys_overlap", asset="base_diffs", description="At least one key is on both sides."),
    ],
)
def base_diffs(context: Context, attempt: Held, engine: Spark) -> Result:
    """The records that are on one side only or share their key, and how many pairs matched."""
    with stage(context, attempt):
        if attempt.outcome:
            return without_data(context, attempt)
        base = materialize.base_diffs(attempt, engine)
        left, right = (base.sides[side] for side in SIDES)
        return dg.MaterializeResult(
            metadata={
                "summary": dg.MetadataValue.md(accounting(left, right, base.matched)),
                "dagster/row_count": base.differences,
                "matched": base.matched,
            },
            check_results=advice(
                context,
                no_duplicate_keys=left.duplicates + right.duplicates,
                keys_overlap=0 if base.matched else left.only_here + right.only_here,
            ),
        )


@dg.asset(
    partitions_def=batches, group_name=GROUP, deps=[base_diffs], kinds={"pyspark"}, metadata=_differences(RULE_NAMES)
)
def rule_diffs(context: Context, attempt: Held, engine: Spark) -> Result:
    """One row for each rule that a matched pair breaks. After editing a rule, materialize from here."""
    with stage(context, attempt):
        if attempt.outcome:
            return without_data(context, attempt)
        found = materialize.rule_diffs(attempt, engine)
        summary = dg.MetadataValue.md(by_rule(found.rules))
        return dg.MaterializeResult(metadata={"summary": summary, "dagster/row_count": found.differences})


@dg.asset(
    partitions_def=batches,
    group_name=GROUP,
    deps=[base_diffs, rule_diffs],
    kinds={"parquet"},
    metadata=_differences(DIFFERENCES.names),
)
def generated_outputs(context: Context, attempt: Held, engine: Spark) -> Result:
    """Base differences and then rule differences, published once and never changed."""
    with stage(context, attempt):
        if not (published := materialize.generated_outputs(attempt, engine)):
            return without_data(context, attempt)
        descriptor, result = published[0], published[1].result
        summary = result.summary
        parts = [f"**{plain(result.verdict)}**", accounting(summary.left, summary.right, summary.matched)]
        parts += [by_rule(summary.rules), *(f"Warning: {plain(warning)}" for warning in result.warnings)]
        return dg.MaterializeResult(
            metadata={
                "verdict": result.verdict,
                "summary": dg.MetadataValue.md("\n\n".join(parts)),
                "result page": dg.MetadataValue.url(attempt.app.settings.result_link(descriptor.run_result_id)),
                "outcome": result.status,
                "output": descriptor.id,
                "dagster/row_count": summary.total_differences,
            }
        )
