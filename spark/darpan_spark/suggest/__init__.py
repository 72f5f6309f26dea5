"""Look at the first records of two files and write a saved run to start from. This needs no engine."""

from upath import UPath

from darpan_spark.model import Source
from darpan_spark.suggest.keys import likely_keys
from darpan_spark.suggest.pairs import is_borne_out, likely_pairs
from darpan_spark.suggest.render import render
from darpan_spark.suggest.sample import NoSuggestion, samples


def suggest(left: UPath, right: UPath, settings: tuple[Source, Source], memory: int | None = None) -> str:
    """The saved run as commented YAML. `settings` holds what is known of how to read each file."""
    both = samples((left, right), settings, memory)
    for key in likely_keys(*both):
        pairs = likely_pairs(*both, key)
        if not key.may_be_chance or is_borne_out(key, pairs):
            return render(both, key, pairs)
    raise NoSuggestion(
        f"no field identifies the same records in {left.name} and {right.name}, so there is no key to suggest. "
        "Amounts, dates and row numbers do not count. If the files do share an ID, name it yourself: "
        "`darpan diff LEFT RIGHT --key FIELD`, or `key` in a saved run."
    )
