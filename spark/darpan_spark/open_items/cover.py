"""Make the output of a batch that is no snapshot cover all that stands open after it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

import pyarrow as pa

from darpan_spark.open_items.history import STANDING, History
from darpan_spark.output.publish import write_rows
from darpan_spark.output.published import DIFFERENCES, Output
from darpan_spark.result import DifferenceType, RuleSummary
from darpan_spark.runtime.files import write_json


def cover(output: Output, history: History) -> Output:
    """Add the earlier items that took no part in the batch. Within a type or rule, the new come first."""
    summary = output.result.summary
    if history.standing == summary.total_differences:
        return output

    def count(kind: DifferenceType, rule: str | None = None) -> int:
        return sum(len(history.span(state, kind, rule)) for state in STANDING)

    rules = {rule.id: rule for rule in summary.rules}
    for section in history.contents.sections:
        if section.rule and section.state in STANDING and section.rule not in rules:  # its field is missing
            first = next(history.read(history.span(section.state, "RULE", section.rule)[:1]))
            rules[section.rule] = RuleSummary(section.rule, first["severity"][0].as_py(), 0)
    summary = replace(
        summary,
        standing={kind: count(kind) for kind in get_args(DifferenceType)},
        rules=tuple(replace(rule, differences=count("RULE", rule.id)) for rule in rules.values()),
        rule_differences=count("RULE"),
        total_differences=history.standing,
    )

    def rows() -> Iterator[dict[str, pa.Array]]:
        sections: list[tuple[DifferenceType, str | None]] = [(k, None) for k in summary.by_type if k != "RULE"]
        sections += [("RULE", rule) for rule in rules]
        for span in (history.span(state, *section) for section in sections for state in STANDING):
            yield from ({name: batch[name] for name in DIFFERENCES.names} for batch in history.read(span))

    write_rows(output.differences_file, DIFFERENCES, rows(), history.standing)
    write_json(output.result_file, replace(output.result, summary=summary))
    return Output(output.folder)
