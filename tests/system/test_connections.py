import os
import signal
import socket
from contextlib import closing
from datetime import timedelta
from threading import Thread

import paramiko
import psycopg2
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from sqlalchemy import update

from darpan.runs import endings
from darpan.sources.background import in_background
from darpan.sources.connections import open_files
from darpan.sources.errors import ConnectionLost, ConnectionRefused
from darpan.sources.watchdog import Watchdog
from darpan.store.automations import Connection
from darpan.store.base import now
from darpan_spark.values.zones import zone
from support import servers
from support.automating import archiving, automation, drop, executions, fire, on_folder, rows_of, run_pending, work
from support.installation import LEFT, until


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
        rows_of(url, query)
    assert postgres.execute(url, "SELECT (SELECT count(*) FROM t), is_called FROM s") == [(1, False)]


def test_a_refused_password_is_tried_once_until_it_is_saved_again_or_hours_have_passed(darpan, root):
    darpan.environment["PASSWORD"] = "not the password"
    with servers.sshd() as server:
        account = {"user": os.environ["TEST_SFTP_USER"], "key_file": None, "password_env": "PASSWORD"}
        connection = server.connection("drop", "/usr", **account)

        def tries():
            fire(darpan)
            darpan("automations", "run", "other", codes=(2,))
            return server.log.read_text().count("Failed password")

        darpan.save(connection, automation(), {**automation(), "id": "other"})
        assert (tries(), tries()) == (1, 1)
        assert all("saved again" in each["problem"] for each in darpan.json("automations", "list"))
        with darpan.app.db.write() as session:
            session.execute(update(Connection).values(refused_at=now() - timedelta(hours=7)))
        assert tries() == 2
        darpan.environment["PASSWORD"] = os.environ["TEST_SFTP_PASSWORD"]
        darpan.save(connection)
        fire(darpan)
        assert [each["problem"] for each in darpan.json("automations", "list")] == [None, None]


def test_a_password_that_postgresql_refused_is_not_tried_again(darpan, postgres):
    url = postgres.url("postgres").replace(postgres.password, "wrong")
    darpan.save({"kind": "connection", "id": "db", "sql": {"url": url}})
    drop(on_folder(darpan, right={"connection": "db", "query": "SELECT 1 AS id"}), "2026-12-14")
    first, second = (darpan.json("automations", "run", "daily", codes=(2,))[0]["result"]["message"] for _ in "12")
    assert ("FATAL" in first, "FATAL" in second, "saved again" in second) == (True, False, True)


def test_sftp_reads_and_archives_a_name_that_is_not_utf_8_and_sees_it_finished_there(darpan, sshd, root):
    darpan.save(sshd.connection("drop", root), automation(**archiving(left="shop_{date}_*.csv")))
    drop(root, "2026-12-14", left=None)
    (root / os.fsdecode(b"caf\xe9.txt")).touch()
    with (root / os.fsdecode(b"shop_2026-12-14_k\xf6ln.csv")).open("w", buffering=1) as writer:
        writer.write(LEFT)
        work(darpan)
        writer.write("E,6\n")
    work(darpan)
    assert [each["result"]["differences"] for each in executions(darpan)] == [3, 4]
    assert (root / os.fsdecode(b"done/shop_2026-12-14_k\xf6ln.csv")).exists()


@pytest.mark.parametrize(("folder", "path"), [("", "outt/shop_{date}.csv"), ("outt", "shop_{date}.csv")])
def test_a_mistyped_sftp_folder_is_told_of(darpan, sshd, root, folder, path):
    darpan.save(sshd.connection("drop", root / folder), automation(left={"connection": "drop", "path": path}))
    assert work(darpan) == work(darpan) == [("", "FAILED")]
    assert "folder" in executions(darpan)[0]["result"]["message"]


def test_pkcs8_keys_sign_in(darpan, root):
    keys = (
        ed25519.Ed25519PrivateKey.generate(),
        ec.generate_private_key(ec.SECP256R1()),
        rsa.generate_private_key(65537, 2048),
    )
    public = (
        k.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH) for k in keys
    )
    (root / "allowed").write_bytes(b"\n".join(public))
    darpan.environment["PHRASE"] = "open sesame"
    with servers.sshd(AuthorizedKeysFile=root / "allowed") as server:
        for key in keys:
            for lock in (serialization.NoEncryption(), serialization.BestAvailableEncryption(b"open sesame")):
                pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)
                key_file = str(darpan.file("key.pem", pem.decode()))
                darpan.save(server.connection("drop", root, key_file=key_file, passphrase_env="PHRASE"))
                with open_files(darpan.operator(), "drop") as files:
                    assert [entry.name for entry in files.entries("")] == ["allowed"]


def test_any_of_several_host_keys_will_do(darpan, sshd, root):
    others = [sshd.key_file.with_suffix(".pub").read_text(), f"ssh-rsa {paramiko.RSAKey.generate(2048).get_base64()}"]
    for pinned in ([*others, sshd.host_key], "\n".join(["# host:22 SSH-2.0", *others, f"host {sshd.host_key}"])):
        darpan.save(sshd.connection("drop", root, host_key=pinned))
        with open_files(darpan.operator(), "drop") as files:
            assert files.entries("") == []


@pytest.mark.parametrize("only", [{"HostKeyAlgorithms": "ssh-rsa"}, {"KexAlgorithms": "diffie-hellman-group14-sha1"}])
def test_a_server_that_has_only_sha_1_is_called_outdated(darpan, root, only):
    with servers.sshd("rsa", **only) as server:
        darpan.save(server.connection("drop", root))
        with pytest.raises(ConnectionRefused, match="SHA-1"), open_files(darpan.operator(), "drop"):
            pass


def test_an_upload_that_a_full_server_cuts_short_gets_no_name_and_is_tried_again(darpan, sshd, root):
    small = "trap '' XFSZ; ulimit -f 1; exec /usr/lib/openssh/sftp-server"
    with servers.sshd(ForceCommand=small) as full:
        darpan.save(full.connection("out", root))
        left = LEFT + "".join(f"K{n},1\n" for n in range(300))
        drop(on_folder(darpan, upload={"connection": "out", "path": "results"}), "2026-12-14", left=left)
        work(darpan)
    assert "could not be written whole" in executions(darpan)[0]["note"]
    assert list((root / "results").iterdir()) == []
    darpan.save(sshd.connection("out", root))
    darpan("reap")
    assert executions(darpan)[0]["note"].startswith("Uploaded")
    assert [len(path.read_text().splitlines()) for path in (root / "results").iterdir()] == [304]


def test_postgresql_takes_casts_and_whatever_is_in_quotes_or_comments(postgres):
    query = r"""SELECT :start::date AS "a;\b", ';:x\' AS b, E'\';\;\\;' AS c, $q$';\$q$ AS d, U&'\0041;' AS e, '\:y' f,
        (:end - interval '1 day')::date AS g /* ; :y ' */ -- it's; :z"""
    assert rows_of(postgres.url("postgres"), query) == [
        ["a;\\b", *"bcdefg"],
        ["2026-12-14", ";:x\\", "';;\\;", "';\\", "A;", ":y", "2026-12-14"],
    ]


def test_postgresql_finds_no_second_statement_where_it_reads_quotes_differently(postgres):
    url = postgres.new_database()
    with pytest.raises(ConnectionRefused, match="the query failed"):
        rows_of(url, "SELECT 1 /* /* */ ' */ ) q; COMMIT; CREATE TABLE made (); SELECT * FROM (SELECT 1 -- '")
    assert postgres.execute(url, "SELECT to_regclass('made')") == [(None,)]


@pytest.mark.parametrize("timezone", ["America/Vancouver", "Europe/Berlin"])
def test_a_postgresql_window_is_right_though_the_servers_zones_are_stale(postgres, monkeypatch, timezone):
    monkeypatch.setattr("darpan.sources.window.zone", lambda _: zone("America/Vancouver"))
    query = """SELECT :start::date, :start = '2026-12-14 07:00Z', :start = timestamp '2026-12-14 00:00',
        :end = date '2026-12-15'"""
    assert rows_of(postgres.url("postgres"), query, timezone)[1] == ["2026-12-14", "true", "true", "true"]


def test_a_postgresql_query_ends_on_the_server_at_each_time_out(postgres):
    url = postgres.new_database()
    postgres.execute(url, "CREATE TABLE t AS SELECT 1")
    with closing(psycopg2.connect(url)) as holder:
        holder.cursor().execute("LOCK t")
        with pytest.raises(ConnectionLost, match="lock_timeout"):
            rows_of(url, "SELECT * FROM t", watchdog=Watchdog(lock_timeout=0.2))
    for limit in ("query_timeout", "stall_timeout"):
        with pytest.raises(ConnectionRefused, match=limit):
            rows_of(url, "SELECT pg_sleep(600)", watchdog=Watchdog(**{limit: 0.3}))
        until(lambda: not sleeping(postgres, url))


def test_a_postgresql_server_that_hangs_is_given_up(postgres):
    url, watchdog = postgres.new_database(), Watchdog(stall_timeout=2)
    query = in_background(lambda: rows_of(url, "SELECT pg_sleep(600)", watchdog=watchdog))
    ((process,),) = until(lambda: sleeping(postgres, url))
    os.kill(process, signal.SIGSTOP)
    try:
        assert "stall_timeout" in str(query.exception(60))
    finally:
        os.kill(process, signal.SIGCONT)


def test_cancelling_a_run_ends_its_query_on_the_server(darpan, postgres):
    url = postgres.new_database()
    darpan.save({"kind": "connection", "id": "db", "sql": {"url": url}})
    drop(on_folder(darpan, right={"connection": "db", "query": "SELECT pg_sleep(600) AS id"}), "2026-12-14")
    run = darpan.spawn("automations", "run", "daily")
    until(lambda: sleeping(postgres, url))
    endings.cancel(darpan.operator(), executions(darpan)[0]["result"]["id"])
    assert run.wait(60) != 0
    until(lambda: not sleeping(postgres, url))


def sleeping(postgres, url):
    mine = "wait_event = 'PgSleep' AND datname = current_database()"
    return postgres.execute(url, f"SELECT pid FROM pg_stat_activity WHERE {mine}")
