"""What users write about a comparison, validated."""

from darpan_spark.model.names import SIDES, UNIT_SEPARATOR, Expression, Format, Normalizer, Severity, Side, Slug, Text
from darpan_spark.model.rule import Rule, RuleSet
from darpan_spark.model.saved_run import Comparison, SavedRun
from darpan_spark.model.source import KeyField, Source, known_timezone

__all__ = [
    "SIDES",
    "UNIT_SEPARATOR",
    "Comparison",
    "Expression",
    "Format",
    "KeyField",
    "Normalizer",
    "Rule",
    "RuleSet",
    "SavedRun",
    "Severity",
    "Side",
    "Slug",
    "Source",
    "Text",
    "known_timezone",
]
