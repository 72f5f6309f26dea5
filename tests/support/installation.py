"""One DARPAN_HOME, driven as users drive it: by the command line and over HTTP."""

import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import requests

from darpan.access.caller import operator
from darpan.app import App
from darpan.cli.main import execute
from darpan_dagster.instance.home import instance_of

DARPAN = str(Path(sys.executable).with_name("darpan"))
EXAMPLES = Path(__file__).parents[2] / "examples"
ORDERS = {
    "id": "orders",
    "name": "Orders",
    "key": "id",
    "compare": "all",
    "left": {"label": "Shop"},
    "right": {"label": "ERP"},
}
LEFT, RIGHT = "id,total\nA,1\nB,2\nC,3\n", "id,total\nB,2\nC,4\nD,5\n"


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@dataclass
class DagsterUi:
    port: int
    address: str
    secret: str
    pages: str  # the address of the API and the review pages

    def graphql(self, query, **variables):
        headers, body = {"authorization": f"Bearer {self.secret}"}, {"query": query, "variables": variables}
        return requests.post(f"{self.address}/graphql", json=body, headers=headers, proxies={"http": ""}).json()["data"]

    def stop_sensor(self, name):
        selector = {"repositoryLocationName": "darpan", "repositoryName": "__repository__", "sensorName": name}
        found = "query($s: SensorSelector!) { sensorOrError(sensorSelector: $s) { ... on Sensor { id } } }"
        sensor = self.graphql(found, s=selector)["sensorOrError"]["id"]
        stopped = self.graphql("mutation($id: String!) { stopSensor(id: $id) { __typename } }", id=sensor)
        assert stopped == {"stopSensor": {"__typename": "StopSensorMutationResult"}}


class Installation:
    program = DARPAN

    def __init__(self, folder, **environment):
        self.folder, self.home = folder, folder / "home"
        self.environment = {"DARPAN_HOME": str(self.home), **environment}

    def __call__(self, *arguments, stdin="", codes=(0, 1)):
        """Run a command in this process, which is quicker than starting one."""
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in "oe")
        with (
            self.active(),
            redirect_stdout(out),
            redirect_stderr(err),
            mock.patch("sys.stdin", io.StringIO(stdin)),
        ):
            code = execute([str(each) for each in arguments])
        done = Done(code, *(stream.buffer.getvalue().decode() for stream in (out, err)))
        assert done.code in codes, done.err
        return done

    def refused(self, *arguments, stdin=""):
        """The message of a command that must exit with 2."""
        message = self(*arguments, stdin=stdin, codes=(2,)).err
        assert "unexpected" not in message
        return message

    def json(self, *arguments, **options):
        return self(*arguments, "--format", "json", **options).json

    def active(self):
        return mock.patch.dict(os.environ, self.environment)

    @property
    def app(self):
        with self.active():
            return App.open()

    def operator(self, tenant="default"):
        return operator(self.app, tenant)

    @property
    def dagster(self):
        with self.active():
            return instance_of(self.app)

    def file(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    def save(self, *documents, tenant="default"):
        self(
            "save",
            self.file("documents.yaml", "\n---\n".join(map(json.dumps, documents))),
            "--tenant",
            tenant,
        )

    def run(self, *options, left=LEFT, right=RIGHT, saved_run="orders", **expected):
        """The JSON result of `darpan run` on two texts."""
        return self.json(
            "run", saved_run, self.file("left.csv", left), self.file("right.csv", right), *options, **expected
        )

    def add_user(self, name, role, tenant="default", password=None):
        token = self("user", "add", name, "--tenant", tenant, "--role", role).out.strip()
        if password:
            self("user", "password", name, stdin=password)
        return token

    def spawn(self, *arguments):
        """Start a command in a process of its own. What it prints goes to `log`."""
        with self.log.open("ab") as log:
            command = [self.program, *map(str, arguments)]
            return subprocess.Popen(
                command, env=environment() | self.environment, stdout=log, stderr=log, cwd=self.folder
            )

    @property
    def log(self):
        return self.folder / "log.txt"

    @contextmanager
    def serving(self, *arguments, host="127.0.0.1"):
        """Yields the address of `darpan serve`, or of another command that takes `--port`."""
        port = free_port()
        server, address = self.spawn(*arguments or ["serve"], "--host", host, "--port", port), f"http://{host}:{port}"
        try:
            until(lambda: server.poll() is not None or answers(f"{address}/health"))
            assert server.poll() is None, self.log.read_text()
            yield address
        finally:
            server.send_signal(signal.SIGTERM)
            server.wait(60)

    @contextmanager
    def up(self, **options):
        """Yields the UI of `darpan up`, once that has loaded Darpan's definitions."""
        port = free_port()
        with self.serving("up", "--dagster-port", port, **options) as pages:
            address, secret = re.findall(r"Dagster's UI: (\S+)/\?token=(\S+)", self.log.read_text())[-1]
            ui = DagsterUi(port, address, secret, pages)
            until(
                lambda: ui.graphql("{ repositoriesOrError { ... on RepositoryConnection { nodes { id } } } }")[
                    "repositoriesOrError"
                ].get("nodes")
            )
            yield ui


def environment():
    """For a new process: this one's, less what its own engine has set."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("SPARK_CONNECT", "SAIL_"))}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def answers(url):
    with suppress(requests.ConnectionError):
        return requests.get(url, timeout=30, proxies={"http": ""}).ok


def until(condition, seconds=120):
    """The first true value of `condition`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value
