"""`darpan serve` behind real nginx: as it comes, and with the configuration in deploy/."""

import hashlib
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import pytest
import requests
from sqlalchemy import select

from darpan.store.access import SignInAttempt
from support.installation import EXAMPLES, LEFT, RIGHT, free_port, until
from support.rpc import Client
from support.servers import running
from support.visitor import PASSWORD, Visitor

CLIENT = "127.0.0.3"


@contextmanager
def nginx(folder, server, port):
    spools = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {spools}\n{server} }}"
    (folder / "nginx.conf").write_text(config)
    with running([shutil.which("nginx") or "/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "errors"], port):
        yield


class FromAnotherAddress(requests.adapters.HTTPAdapter):
    def init_poolmanager(self, *arguments, **options):
        super().init_poolmanager(*arguments, **options, source_address=(CLIENT, 0))


def visitor_at(address, certificate=True):
    visitor = Visitor(address)
    visitor.http.mount(address, FromAnotherAddress())
    visitor.http.verify = certificate
    return visitor


def addresses_counted(darpan, visitor):
    """Those under which failed sign-ins are limited, when each claims to come from somewhere else."""
    for number in range(3):
        assert visitor.sign_in(f"n{number}", headers={"x-forwarded-for": f"192.0.2.{number}"}).status_code == 401
    with darpan.app.db.read() as session:
        return set(session.scalars(select(SignInAttempt.address)))


def test_behind_a_default_nginx_bearer_works_and_a_claimed_address_is_ignored(darpan, tmp_path):
    port = free_port()
    with (
        darpan.serving() as address,
        nginx(tmp_path, f"server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {address}; }} }}", port),
    ):
        api = Client(f"http://127.0.0.1:{port}", darpan.add_user("finance", "member"), bearer=True)
        assert [each["id"] for each in api("list#SavedRuns")["savedRuns"]] == ["orders"]
        assert addresses_counted(darpan, visitor_at(api.address)) == {"127.0.0.1"}


@pytest.fixture
def proxied(darpan, tmp_path, monkeypatch):
    """A member's client of the shipped configuration, with only its addresses and certificate changed."""
    port, certificate = free_port(), tmp_path / "certificate.pem"
    subject = ["-subj", "/CN=darpan", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", tmp_path / "key.pem", "-out", certificate]
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files], check=True)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    outside = f"https://127.0.0.1:{port}"
    darpan.environment |= {"DARPAN_ALLOWED_ORIGINS": outside, "DARPAN_TRUSTED_PROXIES": "127.0.0.1"}
    with darpan.serving() as address:
        server = (EXAMPLES.parent / "deploy/nginx.conf").read_text()
        ours = {"listen 443": f"listen 127.0.0.1:{port}", "/etc/ssl/darpan": tmp_path, "http://127.0.0.1:8000": address}
        for shipped, here in ours.items():
            assert shipped in server
            server = server.replace(shipped, str(here))
        with nginx(tmp_path, server, port):
            yield Client(outside, darpan.add_user("finance", "member", password=PASSWORD))


def test_the_shipped_configuration_serves_the_api_and_the_pages_over_tls(darpan, proxied, tmp_path):
    result = proxied("run#SavedRunDiff", savedRunId="orders", file1Text=LEFT, file2Text=RIGHT)["runResult"]
    download = replace(proxied, bearer=True).download(f"{result['generatedOutput']['fileName']}.json")
    assert len(download.json()["differences"]) == 3

    visitor = visitor_at(proxied.address, str(tmp_path / "certificate.pem"))
    assert addresses_counted(darpan, visitor) == {CLIENT}
    assert "Secure" in visitor.sign_in("finance").headers["set-cookie"]
    assert visitor.post("/sign-out", headers={"origin": proxied.address}).status_code == 303


def test_the_shipped_configuration_passes_a_large_upload_on_as_it_arrives(darpan, proxied):
    half = b"x" * (20 << 20)

    def body():
        yield half
        until(lambda: any(each.stat().st_size for each in darpan.home.glob("data/default/uploads/*")))
        yield half

    assert proxied.upload("large.csv", body()).json()["sha256"] == hashlib.sha256(half * 2).hexdigest()
