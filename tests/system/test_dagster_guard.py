"""Nothing reaches Dagster's UI without its secret, or from another page in the operator's browser."""

import json
import re
import socket
import stat
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from urllib.parse import urlencode

import psutil
import pytest
import requests
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from support.browser import browser  # noqa: F401
from support.installation import ORDERS, Installation, free_port
from support.servers import running

pytestmark = pytest.mark.xdist_group("guard")
ADD = """mutation { addDynamicPartition(partitionsDefName: "default/orders", partitionKey: "%s",
  repositorySelector: {repositoryLocationName: "darpan", repositoryName: "__repository__"}) { __typename } }"""


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    darpan = Installation(tmp_path_factory.mktemp("guard"))
    darpan.save(ORDERS)
    with darpan.up() as dagster:
        dagster.stop_sensor("batch_partitions")  # it would remove the partitions that these tests add
        yield SimpleNamespace(darpan=darpan, **vars(dagster))
    assert "Traceback" not in darpan.log.read_text()


def added(ui, prefix):
    return [each for each in ui.darpan.dagster.get_dynamic_partitions("default/orders") if each.startswith(prefix)]


def statuses(ui, key, **headers):
    """Of a page, a file, a mutation by GET and by POST, a report and a websocket."""
    paths, query = ["/runs", "/favicon.ico"], {"query": ADD % key}
    answers = [requests.get(ui.address + path, headers=headers) for path in paths]
    answers.append(requests.get(f"{ui.address}/graphql", query, headers=headers))
    answers.append(requests.post(f"{ui.address}/graphql", json=query, headers=headers))
    answers.append(requests.post(f"{ui.address}/report_asset_observation/a", headers=headers))
    host = headers.pop("host", f"127.0.0.1:{ui.port}")
    try:
        with (
            socket.create_connection(("127.0.0.1", ui.port)) as wire,
            connect(f"ws://{host}/graphql", sock=wire, subprotocols=["graphql-ws"], additional_headers=headers),
        ):
            opened = 101
    except InvalidStatus as refused:
        opened = refused.response.status_code
    return [*(each.status_code for each in answers), opened]


def test_every_way_in_needs_the_secret_a_loopback_host_and_its_own_origin(ui):
    bearer = f"Bearer {ui.secret}"
    for wrong in ({}, {"authorization": "Bearer wrong"}, {"authorization": f"Basic {ui.secret}"}):
        assert statuses(ui, "way-refused", **wrong) == [401] * 5 + [403]
    for foreign in ({"host": "a.example"}, {"host": "localhost.a.example"}, {"origin": "null"}, {"origin": ui.pages}):
        assert statuses(ui, "way-refused", authorization=bearer, **foreign) == [403] * 6
    assert requests.get(ui.address, {"token": "é"}).status_code == 401
    assert statuses(ui, "way-in", authorization=bearer) == [200] * 5 + [101]
    assert added(ui, "way") == ["way-in"]


def test_the_link_sets_a_cookie_and_drops_the_secret_from_the_address(ui):
    answer = requests.get(f"{ui.address}//runs?tab=all&token={ui.secret}", allow_redirects=False)
    cookie, *flags = answer.headers["set-cookie"].split("; ")
    assert (answer.headers["location"], flags) == ("/runs?tab=all", ["HttpOnly", "Path=/", "SameSite=lax"])
    assert statuses(ui, "cookie", cookie=cookie) == [200, 200, 403, 200, 200, 101]
    assert statuses(ui, "cookie", cookie=f"{cookie}0") == [401] * 5 + [403]


def test_no_other_port_or_socket_is_open_and_no_command_line_holds_the_secret(ui):
    (up,) = [each for each in psutil.Process().children() if str(ui.port) in each.cmdline()]
    family = [up, *up.children()]
    ports = {c.laddr.port for each in family for c in each.net_connections() if c.status == "LISTEN"}
    assert ports == {ui.port, int(ui.pages.rpartition(":")[2])}
    (code,) = {Path(c.laddr) for each in family for c in each.net_connections("unix") if c.laddr}
    modes = [stat.S_IMODE(each.stat().st_mode) for each in (code.parent, ui.darpan.home / "dagster.token")]
    assert modes == [0o700, 0o600]
    assert [each for each in family if ui.secret in " ".join(each.cmdline())] == []


def test_the_secret_outlives_a_restart_and_a_damaged_one_is_refused(tmp_path):
    darpan = Installation(tmp_path)
    for _ in range(2):
        with darpan.serving("up", "--dagster-port", free_port()):
            pass
    first, second = re.findall(r"token=(\S+)", darpan.log.read_text())
    assert first == second
    darpan.file("home/dagster.token", "\n")
    assert darpan.spawn("up", "--port", free_port(), "--dagster-port", free_port()).wait() == 2
    assert "dagster.token does not hold a token" in darpan.log.read_text()


OPEN_SOCKET = """url => new Promise(done => {
  const socket = new WebSocket(url, "graphql-ws");
  socket.onopen = () => done("open");
  socket.onerror = () => done("refused");
})"""
POST = """([url, body]) => fetch(url, {method: "POST", body, headers: {"content-type": "application/json"}})
  .then(answer => answer.status)"""


def page_of(browser):  # noqa: F811
    page = browser.new_context().new_page()
    page.route(re.compile(r"^https?://(?!(127\.0\.0\.1|localhost):)"), lambda route: route.abort())
    return page


def test_a_page_on_another_port_cannot_use_the_operators_cookie(ui, browser, tmp_path):  # noqa: F811
    target = f"{ui.address}/graphql?{urlencode({'query': ADD % 'page-forged'})}"
    (tmp_path / "index.html").write_text(
        f'<form method="post" action="{target}"><button>post</button></form>'
        f'<a href="{target}">mutate</a> <a href="{ui.address}/server_info">look</a>'
        f'<img src="{target}"><iframe src="{ui.address}/runs"></iframe>'
    )
    page, answers = page_of(browser), []
    page.goto(f"{ui.address}/server_info?token={ui.secret}")
    assert page.evaluate(POST, ["/graphql", json.dumps({"query": ADD % "page-own"})]) == 200
    page.on("response", lambda answer: answers.append(answer))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        Thread(target=other.serve_forever, daemon=True).start()
        clicked = []
        for text in ("post", "mutate", "look"):
            page.goto(f"http://127.0.0.1:{other.server_port}/")
            page.evaluate("url => fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include'})", target)
            assert page.evaluate(OPEN_SOCKET, f"ws://127.0.0.1:{ui.port}/graphql") == "refused"
            with page.expect_navigation() as navigation:
                page.get_by_text(text).click()
            clicked.append(navigation.value.status)
        other.shutdown()
    assert clicked == [403, 403, 200]
    assert {each.status for each in answers if each.url == f"{ui.address}/runs"} == {403}
    assert added(ui, "page") == ["page-own"]


def test_the_ui_works_through_an_ssh_tunnel_on_another_port(ui, browser, tmp_path):  # noqa: F811
    key, port = tmp_path / "key", free_port()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (tmp_path / "known").write_text(f"darpan {key.with_suffix('.pub').read_text()}")
    server = f"/usr/sbin/sshd -i -f none -h {key} -o AuthorizedKeysFile={key}.pub -o StrictModes=no"  # on a pipe
    options = [f"-oProxyCommand={server}", f"-oUserKnownHostsFile={tmp_path}/known", "-F", "none", "-i", key]
    with running(["ssh", *options, "-N", "-L", f"127.0.0.1:{port}:127.0.0.1:{ui.port}", "darpan"], port):
        page = page_of(browser)
        page.goto(f"http://localhost:{port}/server_info?token={ui.secret}")
        assert page.url == f"http://localhost:{port}/server_info"
        assert page.evaluate(POST, ["/graphql", json.dumps({"query": ADD % "tunnel"})]) == 200
        assert page.evaluate(OPEN_SOCKET, f"ws://localhost:{port}/graphql") == "open"
    assert added(ui, "tunnel") == ["tunnel"]
