from dataclasses import dataclass

import pytest

from support.installation import ORDERS, Installation
from support.visitor import PASSWORD, Visitor


@dataclass
class Site:
    darpan: Installation
    address: str
    result: str  # the path of a result of `orders` with three differences

    def visitor(self, name=None):
        return Visitor(self.address, name)

    def saved_run(self, slug, **settings):
        self.darpan.save({**ORDERS, "id": slug, **settings})
        return slug

    def run(self, saved_run, *options, **expected):
        return f"/results/{self.darpan.run(*options, saved_run=saved_run, **expected)['run_result']}"


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """One server for all these tests. A test that changes results uses a saved run of its own."""
    darpan = Installation(tmp_path_factory.mktemp("site"), DARPAN_MAX_UPLOAD="1MB")
    darpan("tenant", "add", "other", "--label", "Other")
    for role in ("admin", "member", "viewer"):
        darpan.add_user(role, role, password=PASSWORD)
    darpan.add_user("outsider", "admin", "other", PASSWORD)
    darpan.add_user("auditor", "viewer", "other", PASSWORD)
    darpan.add_user("auditor", "viewer")
    darpan.save(ORDERS)
    with darpan.serving() as address:
        yield Site(darpan, address, f"/results/{darpan.run()['run_result']}")
    assert "Traceback" not in darpan.log.read_text()
