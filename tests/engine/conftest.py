from functools import partial

import pytest

from darpan.settings import Settings
from darpan_spark.pipeline import local_engine
from support import comparing


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    return local_engine(Settings.load().engine, tmp_path_factory.mktemp("spill"))


@pytest.fixture(scope="session")
def compare(engine, tmp_path_factory):
    return partial(comparing.compare, engine, tmp_path_factory.mktemp("work [1] é"))


@pytest.fixture(scope="session")
def broken(compare):
    """Which of some (left, right) values break a rule."""

    def judge(pairs, rule, **settings):
        sides = ([["id", "v"], *([i, pair[side]] for i, pair in enumerate(pairs))] for side in (0, 1))
        rule = rule if "check" in rule else {"field": "v", **rule}
        found = compare(*sides, key="id", rules=[rule], **settings).differences
        return [pairs[i] for i in sorted(int(each["compare_id"]) for each in found)]

    return judge
