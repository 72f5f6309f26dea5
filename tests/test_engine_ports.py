"""Only Darpan's own process may use the engine that it starts."""

import socket
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from darpan_spark.errors import EngineFailed
from darpan_spark.runtime.gate import guarded
from support.installation import environment

# For each line, this answers a query. After "cut" it first breaks every connection that it has to the engine.
ENGINE = """
import os, pathlib, psutil, socket, sys
from darpan.settings import Settings
from darpan_spark.pipeline import local_engine
spark = local_engine(Settings.load().engine, pathlib.Path(sys.argv[1])).spark
for line in sys.stdin:
    for each in psutil.Process().net_connections() if line == "cut\\n" else ():
        if each.status == "ESTABLISHED":
            socket.socket(fileno=os.dup(each.fd)).shutdown(socket.SHUT_RDWR)
            break
    print(spark.conf.get("spark.sql.session.timeZone"), spark.conf.get(sys.argv[2]), spark.range(3).count(), flush=True)
"""


@contextmanager
def engine(folder, spark, setting, prefix=()):
    command, pipes = [*prefix, sys.executable, "-c", ENGINE, folder, setting], {"stdin": -1, "stdout": -1, "text": True}
    with subprocess.Popen(command, env=environment() | {"DARPAN_SPARK": spark}, **pipes) as process:

        def ask(line=""):
            print(line, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        yield psutil.Process(process.pid), ask


UNPRIVILEGED = pytest.param(["unshare", "--map-root-user"], marks=pytest.mark.system, id="unprivileged")


@pytest.mark.parametrize("prefix", [[], UNPRIVILEGED])
def test_another_process_cannot_reach_sail_and_our_own_can_reconnect(tmp_path, prefix):
    with engine(tmp_path, "embedded", "spark.sql.ansi.enabled", prefix) as (process, ask):
        for line in ("", "cut", "cut"):
            assert ask(line) == "UTC true 3"
            (address,) = {each.laddr for each in process.net_connections() if each.status == "LISTEN"}
            (ours,) = {each.laddr for each in process.net_connections() if each.raddr == address}
            for source in (("127.0.0.1", 0), ("127.0.0.2", ours.port)):
                with pytest.raises(TimeoutError):
                    socket.create_connection(address, 0.2, source)


def test_the_gate_relays_for_this_process_and_hangs_up_on_another():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as client:
        name = guarded(server.getsockname).removeprefix("unix-abstract:")
        other = f"import socket; s = socket.socket(socket.AF_UNIX); s.connect('\\0{name}'); print(s.recv(9))"
        assert subprocess.check_output([sys.executable, "-c", other], timeout=60) == b"b''\n"
        client.connect(f"\0{name}")
        client.sendall(b"ours")
        with server.accept()[0] as accepted:
            assert accepted.recv(9) == b"ours"


@pytest.mark.parametrize("state", ["waiting", "accepted", "gone"])
def test_a_connection_made_before_the_port_is_shut_fails_the_start(state):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as early:
        accepted = []

        def start():
            early.connect(server.getsockname())
            if state != "waiting":
                accepted.append(server.accept()[0])
            if state == "gone":
                early.close()
                accepted.pop().close()
            return server.getsockname()

        with pytest.raises(EngineFailed, match="another program connected"):
            guarded(start)
        for each in accepted:
            with each:
                assert early.recv(1) == b""


def test_a_connection_to_an_earlier_server_on_that_port_is_no_stranger():
    with socket.create_server(("127.0.0.1", 0)) as earlier, socket.socket() as client:
        client.connect(address := earlier.getsockname())
        earlier.accept()[0].close()
    with socket.create_server(address) as server:
        assert guarded(server.getsockname).startswith("unix-abstract:")


@pytest.mark.system
def test_local_apache_spark_stays_on_loopback_and_wants_a_secret(tmp_path):
    with engine(tmp_path, "local[1]", "spark.authenticate") as (process, ask):
        assert ask() == "UTC true 3"
        family = [process, *process.children(recursive=True)]
        listening = {c.laddr.ip for each in family for c in each.net_connections() if c.status == "LISTEN"}
        assert {each.removeprefix("::ffff:") for each in listening} == {"127.0.0.1"}
