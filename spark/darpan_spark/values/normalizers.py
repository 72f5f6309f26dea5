"""The normalizers that a key field or a rule can name."""

from collections.abc import Callable

from pyspark.sql import Column
from pyspark.sql import functions as F

from darpan_spark.values.notation import Normalizer
from darpan_spark.values.steps import blank_as_null

_GID = r"\Agid://shopify/[A-Za-z0-9_]+/[0-9]+(?:\?.*)?\z"
_STAND_IN = "\ufdd0"  # a noncharacter, which no text holds


def normalized(text: Column, normalizer: Normalizer | None) -> Column:
    return NORMALIZERS[normalizer](text) if normalizer else text


def _case_fold(text: Column) -> Column:
    # Upper then lower case is Unicode case folding, but for dotless i, capital sharp s and final sigma.
    upper = F.replace(F.upper(F.translate(text, "ı", _STAND_IN)), F.lit("ẞ"), F.lit("SS"))
    folded = F.translate(F.lower(upper), f"ς{_STAND_IN}", "σı")
    return F.when(F.length(text) == F.octet_length(text), F.lower(text)).otherwise(folded)


def _shopify_gid_tail(text: Column) -> Column:
    return F.when(text.rlike(_GID), F.substring_index(F.substring_index(text, "?", 1), "/", -1)).otherwise(text)


def _strip_leading_zeros(text: Column) -> Column:
    stripped = F.ltrim(text, F.lit("0"))
    return F.when(stripped == "", "0").otherwise(stripped)


def _alphanumeric(text: Column) -> Column:
    # Marks stay: in many scripts they are the vowels, and without them different words collide.
    return blank_as_null(F.regexp_replace(text, r"[^\p{L}\p{N}\p{M}]+", ""))


NORMALIZERS: dict[Normalizer, Callable[[Column], Column]] = {
    "CASE_FOLD": _case_fold,
    "SHOPIFY_GID_TAIL": _shopify_gid_tail,
    "STRIP_LEADING_ZEROS": _strip_leading_zeros,
    "ALPHANUMERIC": _alphanumeric,
}
