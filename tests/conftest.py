import os

import pytest

from support.installation import ORDERS, Installation

# No test may touch the installation of whoever runs it.
for name in [name for name in os.environ if name.startswith("DARPAN_") and name != "DARPAN_SPARK"]:
    del os.environ[name]


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    os.environ["DARPAN_HOME"] = str(tmp_path_factory.mktemp("unused-home"))


@pytest.fixture
def darpan(tmp_path):
    """An installation with the saved run `orders`."""
    installation = Installation(tmp_path)
    installation.save(ORDERS)
    return installation
