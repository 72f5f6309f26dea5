"""Compare two files in a scratch folder, without the store or Dagster."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from upath import UPath

from darpan.settings import Settings
from darpan.store.areas import SHARED_SCRATCH, prepare_area
from darpan_spark.errors import InvalidDefinition
from darpan_spark.model import Comparison, RuleSet, SavedRun
from darpan_spark.model.documents import load_documents, validated
from darpan_spark.output.published import Output
from darpan_spark.pipeline import Work, local_engine, reconcile
from darpan_spark.readers.found import Original
from darpan_spark.runtime.files import remove


def from_keys(keys: Sequence[str], members: Sequence[str]) -> Comparison:
    return validated(SavedRun, {"id": "diff", "key": keys, "compare": "all"}, "--key").comparison(members)


def from_file(path: Path, members: Sequence[str]) -> Comparison:
    """The one saved run in a file, which also holds the rule set that it names, if any."""
    documents = load_documents(path)
    saved_runs = [each for each in documents if each.get("kind") not in ("rule_set", "connection", "automation")]
    if len(saved_runs) != 1:
        raise InvalidDefinition(f"{path}: expected one saved run, but it holds {len(saved_runs)}.")
    saved_run = validated(SavedRun, {"id": "diff", **saved_runs[0]}, path)
    rule_sets = (validated(RuleSet, each, path) for each in documents if each.get("kind") == "rule_set")
    return saved_run.comparison(members, next((each for each in rule_sets if each.id == saved_run.rule_set), None))


@contextmanager
def workspace() -> Iterator[Callable[[Comparison, Path, Path, Callable[[str], None]], Output]]:
    """Yields a function that compares two files. Its output lasts until the block ends."""
    settings = Settings.load()
    with TemporaryDirectory(prefix="darpan-", ignore_cleanup_errors=True) as local:
        shared = settings.storage_url and not settings.engine.embedded  # a cluster cannot see this machine's files
        folder = UPath(Path(local) / "work")
        if shared:
            prepare_area(settings, SHARED_SCRATCH)
            folder = settings.storage / SHARED_SCRATCH / secrets.token_hex(8)

        def compare(comparison: Comparison, left: Path, right: Path, starting: Callable[[str], None]) -> Output:
            inputs = Original(UPath(left.absolute()), left.name), Original(UPath(right.absolute()), right.name)
            engine = cache(lambda: local_engine(settings.engine, Path(local)))
            work = Work(comparison, folder, engine, settings.engine.memory)
            return reconcile(work, {"left": inputs[0], "right": inputs[1]}, starting)

        try:
            yield compare
        finally:
            remove(folder)
