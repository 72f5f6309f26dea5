"""What users write about a comparison, validated."""

from darpan_spark.model.names import Expression, Format, Severity, Slug, Text
from darpan_spark.model.passes import Condition, Pass
from darpan_spark.model.rule import Rule, RuleSet
from darpan_spark.model.saved_run import Comparison, SavedRun
from darpan_spark.model.source import KeyField, Source, known_timezone

__all__ = [
    "Comparison",
    "Condition",
    "Expression",
    "Format",
    "KeyField",
    "Pass",
    "Rule",
    "RuleSet",
    "SavedRun",
    "Severity",
    "Slug",
    "Source",
    "Text",
    "known_timezone",
]
