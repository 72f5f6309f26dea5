from threading import Thread

import pytest
import uvicorn

from darpan.web.server import web_app
from support.installation import free_port, until
from support.rpc import Client


@pytest.fixture
def api(darpan):
    """An admin's client of a server that launches nothing, so that runs stay pending."""
    darpan.environment |= {"DARPAN_RUNS_PER_TENANT": "8", "DARPAN_MAX_UPLOAD": "1MB"}
    server = uvicorn.Server(uvicorn.Config(web_app(darpan.app), port=free_port(), log_config=None, access_log=False))
    (thread := Thread(target=server.run)).start()
    until(lambda: server.started)
    yield Client(f"http://127.0.0.1:{server.config.port}", darpan.add_user("admin", "admin"))
    server.should_exit = True
    thread.join()
