import os
import socket
from datetime import datetime
from threading import Thread
from zoneinfo import ZoneInfo

import paramiko
import pytest

from darpan_dagster.clients import sql
from darpan_dagster.clients.errors import ConnectionRefused
from darpan_dagster.services.connections import open_files
from support.automating import automation, drop, executions, fire, run_pending, work


@pytest.fixture
def root(tmp_path):
    (tmp_path / "sftp").mkdir()
    return tmp_path / "sftp"


def test_a_password_signs_in_and_a_wrong_one_is_refused(darpan, sshd):
    account = {"user": os.environ["TEST_SFTP_USER"], "key_file": None, "password_env": "TEST_SFTP_PASSWORD"}
    darpan.save(sshd.connection("drop", "/usr", **account))
    with open_files(darpan.operator(), "drop") as files:
        assert "bin" in {entry.name for entry in files.entries("")}
    darpan.environment["TEST_SFTP_PASSWORD"] = "not the password"
    darpan.save(sshd.connection("drop", "/usr", **account))
    with pytest.raises(ConnectionRefused, match="did not accept"), open_files(darpan.operator(), "drop"):
        pass


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa"])
def test_a_changed_host_key_refuses_and_people_are_told_once(darpan, sshd, root, kind):
    other = paramiko.ECDSAKey.generate()
    keys = {
        "ed25519": sshd.key_file.with_suffix(".pub").read_text(),
        "ecdsa": f"{other.get_name()} {other.get_base64()}",
    }
    darpan.save(sshd.connection("drop", root, host_key=keys[kind]), automation())
    drop(root, "2026-12-14")
    assert work(darpan) == work(darpan) == [("", "FAILED")]
    assert "host key" in executions(darpan)[0]["result"]["message"]
    darpan.save(sshd.connection("drop", root))
    assert work(darpan)[1:] == [("2026-12-14", "SUCCESS")]


def test_sftp_moves_and_uploads_never_overwrite_and_links_stay_inside(darpan, sshd, root):
    darpan.save(sshd.connection("drop", root))
    (root / "outside").symlink_to(darpan.folder)
    content, fetched = os.urandom(40 << 20), bytearray()
    with open_files(darpan.operator(), "drop") as files:
        uploaded = [files.upload("a/b", "x.csv", lambda file: file.write(content)) for _ in range(2)]
        assert [files.move(each, "a") for each in uploaded] == ["a/x.csv", "a/x-2.csv"]
        files.download("a/x-2.csv", fetched.extend)
        with pytest.raises(ConnectionRefused, match="root"):
            files.entries("outside")
    assert fetched == content


def test_a_dropped_connection_is_tried_again(darpan, sshd, root):
    def pump(source, target):
        while data := source.recv(1 << 16):
            target.sendall(data)

    def relay():
        for _ in range(2):
            flaky.accept()[0].close()
        for _ in range(2):
            ends = flaky.accept()[0], socket.create_connection(("127.0.0.1", sshd.port))
            for pair in (ends, ends[::-1]):
                Thread(target=pump, args=pair, daemon=True).start()

    darpan.save(sshd.connection("drop", root), automation())
    drop(root, "2026-12-14")
    fire(darpan)
    with socket.create_server(("127.0.0.1", 0)) as flaky:
        Thread(target=relay, daemon=True).start()
        darpan.save(sshd.connection("drop", root, port=flaky.getsockname()[1]))
        run_pending(darpan)
    assert executions(darpan)[0]["result"]["status"] == "SUCCESS"


def test_postgresql_gives_exact_values_for_a_bound_window(darpan, postgres, root):
    url = postgres.new_database()
    postgres.execute(url, "CREATE TABLE t (id text, total numeric, paid bool, at timestamptz, note text)")
    values = "('A', 12345678901234567890.10, true, '2026-12-13 23:00Z', E'5% \"off\",\\n;')"
    postgres.execute(url, f"INSERT INTO t VALUES {values}, ('B', 1, false, '2026-12-14 23:00Z', null)")
    query = "SELECT * FROM t WHERE at >= :start AND at < :end AND id::text NOT LIKE 'x%' -- the day"
    darpan.environment["ERP_URL"] = url
    darpan.save(
        {"kind": "connection", "id": "drop", "folder": str(root)},
        {"kind": "connection", "id": "erp", "sql": {"url_env": "ERP_URL"}},
        automation(right={"connection": "erp", "query": query}, timezone="Europe/Berlin"),
    )
    drop(root, "2026-12-14", left="id,total\n", right=None)
    work(darpan)
    (difference,) = darpan.json("outputs", "show", executions(darpan)[0]["result"]["id"])["differences"]
    exact = {"total": "12345678901234567890.10", "paid": "true", "at": "2026-12-14 00:00:00+01", "note": '5% "off",\n;'}
    assert difference["record"] == {"id": "A", **exact}


@pytest.mark.parametrize(
    "query", ["WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone", "SELECT nextval('s')", "SELECT 1 INTO u"]
)
def test_postgresql_is_only_ever_read(postgres, query):
    url = postgres.new_database()
    postgres.execute(url, "CREATE TABLE t AS SELECT 1; CREATE SEQUENCE s")
    with pytest.raises(ConnectionRefused, match="the query failed"):
        sql.export(url, sql.checked_query(query), {"start": datetime.now(ZoneInfo("UTC"))}, "UTC", lambda data: None)
    assert postgres.execute(url, "SELECT (SELECT count(*) FROM t), is_called FROM s") == [(1, False)]
