"""What `rule_diffs` leaves. Reading it needs no engine."""

from dataclasses import dataclass

from upath import UPath

from darpan_spark.match.found import BaseDiffs
from darpan_spark.result import RuleSummary
from darpan_spark.runtime.table import Table


@dataclass(frozen=True)
class RuleDiffs:
    folder: UPath
    base: BaseDiffs
    breaches: Table
    rules: tuple[RuleSummary, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def tables(self) -> list[Table]:
        return [*self.base.tables, self.breaches]

    @property
    def differences(self) -> int:
        return sum(rule.differences for rule in self.rules)
