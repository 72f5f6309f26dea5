"""Stream a PostgreSQL query's rows as CSV."""

import io
import os
import re
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, timedelta
from importlib.resources import files
from typing import Any

import psycopg2
from psycopg2 import errors, sql
from sqlalchemy import URL

from darpan.sources.errors import ConnectionLost, ConnectionRefused, SignInRefused
from darpan.sources.query_text import for_postgres
from darpan.sources.watchdog import Watchdog
from darpan.sources.window import Window
from darpan_spark.errors import DarpanError

# A tighter limit of the database's own stays.
_LIMIT = (
    "SELECT set_config(name, %(ms)s::text, true) FROM pg_settings"
    " WHERE name = %(name)s AND setting::int NOT BETWEEN 1 AND %(ms)s"
)


def export(address: URL, query: str, window: Window, watchdog: Watchdog, write: Callable[[bytes], object]) -> None:
    process = None

    def end_query() -> None:
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)
        # A connection's own cancel() has no time-out, and the server may be hung.
        with suppress(DarpanError, psycopg2.Error), closing(_connect(address)) as other:
            other.cursor().execute("SELECT pg_cancel_backend(%s)", [process])

    with (
        closing(_connect(address)) as connection,
        socket.socket(fileno=os.dup(connection.fileno())) as line,
        watchdog.watching(end_query),
    ):
        try:
            connection.set_session(readonly=True)
            cursor = connection.cursor()
            cursor.execute(
                "SET DateStyle = ISO; SET extra_float_digits = 1; SET standard_conforming_strings = on;"
                " SELECT pg_backend_pid()"
            )
            (process,) = cursor.fetchone()
            _set_limits(cursor, watchdog)
            _set_zone(cursor, window)
            values = {name: f"('{window.midnight(day)}'::timestamptz)" for name, day in window.days.items()}
            _copy(cursor, for_postgres(query, values), write)
        except errors.LockNotAvailable:
            raise watchdog.locked_out() from None
        except psycopg2.Error as error:
            # A data error's text can quote a value, and these messages reach operators' logs.
            reason = type(error).__name__ if isinstance(error, psycopg2.DataError) else str(error).splitlines()[0]
            transient = isinstance(error, psycopg2.OperationalError) and not isinstance(error, errors.QueryCanceled)
            kind = ConnectionLost if transient or connection.closed else ConnectionRefused
            raise kind(f"the query failed: {reason}") from None


def _connect(address: URL) -> Any:
    options: dict[str, Any] = {"connect_timeout": 20, "keepalives_idle": 30, "client_encoding": "UTF8", **address.query}
    try:
        return psycopg2.connect(**address.translate_connect_args(username="user"), **options)
    except psycopg2.Error as error:
        reason = str(error).strip().splitlines()[0]
        if "authentication failed" in str(error):
            raise SignInRefused(f"the database did not accept the user's password: {reason}") from None
        lasting = re.search("no password supplied|pg_hba.conf|does not exist|permission denied|not permitted", reason)
        raise (ConnectionRefused if lasting else ConnectionLost)(f"the database cannot be reached: {reason}") from None


def _set_limits(cursor: Any, watchdog: Watchdog) -> None:
    """By the last two, the server ends the query even if this process is killed."""
    limits = {
        "lock_timeout": watchdog.lock_timeout,
        "statement_timeout": watchdog.query_timeout,
        "client_connection_check_interval": 1,  # which not every server has
    }
    for name, seconds in limits.items():
        _is_accepted(cursor, _LIMIT, {"name": name, "ms": min(int(seconds * 1000), 2**31 - 1)})


def _set_zone(cursor: Any, window: Window) -> None:
    """The zone by its name; or if the server's tables are stale, by its offset or by its present rule."""
    midnights = [window.midnight(window.start + timedelta(n)) for n in range((window.end - window.start).days + 1)]
    clocks = [each.astimezone(UTC).astimezone(each.tzinfo).replace(tzinfo=None) for each in midnights]
    offset = f"{midnights[0]:%z}"
    fixed = f"<{offset}>{'-' if offset[0] == '+' else '+'}{offset[1:3]}:{offset[3:5]}"  # POSIX counts westwards
    rule = files("tzdata.zoneinfo").joinpath(window.timezone).read_bytes().splitlines()[-1].decode()
    for spelling in (window.timezone, fixed, rule):
        if _is_accepted(cursor, "SET TimeZone = %s", [spelling]):
            cursor.execute("SELECT %s::timestamp[]", [midnights])
            if cursor.fetchone() == (clocks,):
                return
    raise ConnectionRefused(f"the database has outdated rules for {window.timezone}. Update its time zone data.")


def _is_accepted(cursor: Any, setting: str, values: object) -> bool:
    try:
        cursor.execute(f"SAVEPOINT setting; {setting}", values)
    except errors.InvalidParameterValue:
        cursor.execute("ROLLBACK TO setting")
        return False
    return True


def _copy(cursor: Any, rows: str, write: Callable[[bytes], object]) -> None:
    cursor.execute(f"SELECT * FROM ({rows}\n) AS q LIMIT 0")
    names = [sql.Identifier(column.name).as_string(cursor) for column in cursor.description or ()]
    # The cast spells booleans true and false, where COPY would write t and f.
    columns = ", ".join(f"c{index}::text AS {name}" for index, name in enumerate(names))
    aliases = ", ".join(f"c{index}" for index in range(len(names)))
    copy = f"COPY (SELECT {columns} FROM ({rows}\n) AS q({aliases})) TO STDOUT (FORMAT csv, HEADER, FORCE_QUOTE *)"
    with io.BufferedWriter(_Sink(write), 1 << 16) as file:
        cursor.copy_expert(copy, file)


class _Sink(io.RawIOBase):
    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._write(bytes(data))
        return len(data)
