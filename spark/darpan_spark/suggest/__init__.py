"""Look at the first records of two files and write a saved run to start from. This needs no engine."""

from upath import UPath

from darpan_spark.model import Source
from darpan_spark.suggest.keys import likely_key
from darpan_spark.suggest.pairs import likely_pairs
from darpan_spark.suggest.render import render
from darpan_spark.suggest.sample import sample


def suggest(left: UPath, right: UPath, settings: tuple[Source, Source]) -> str:
    """The saved run as commented YAML. `settings` holds what is known of how to read each file."""
    samples = sample(left, settings[0], "left"), sample(right, settings[1], "right")
    key = likely_key(*samples)
    return render(samples, key, likely_pairs(*samples, key))
