"""Stream a query's rows as CSV, from a database that is only ever read."""

import csv
import io
import re
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import URL, make_url, text
from sqlalchemy.dialects.postgresql.psycopg2 import PGDialect_psycopg2

from darpan_dagster.clients.errors import ConnectionLost, ConnectionRefused

Write = Callable[[bytes], object]


def checked_query(query: str) -> str:
    """One SELECT. It runs as a subquery in a read-only session, and without `;` nothing can follow it."""
    query = query.strip().rstrip("; \n")
    if ";" in query or not re.match(r"(?is)(\s|\(|--[^\n]*\n|/\*.*?\*/)*+(select|with)\b", query):
        raise ValueError("a query is one SELECT, without a semicolon in it.")
    if unknown := parameters_of(query) - {"start", "end"}:
        raise ValueError(f"a query can use :start and :end, but not :{min(unknown)}. Write a plain colon as \\:.")
    return query


def parameters_of(query: str) -> set[str]:
    return set(text(query).compile().params)


def export(url: str, query: str, window: Mapping[str, datetime], timezone: str, write: Write) -> None:
    """`window` holds local midnights, and columns without a time zone are taken to be in that one."""
    address = make_url(url)
    (_sqlite if address.get_backend_name() == "sqlite" else _postgres)(address, query, window, timezone, write)


def _postgres(address: URL, query: str, window: Mapping[str, datetime], timezone: str, write: Write) -> None:
    import psycopg2
    from psycopg2 import sql

    bound = str(text(query).compile(dialect=PGDialect_psycopg2(paramstyle="pyformat")))  # type: ignore[no-untyped-call]
    arguments: dict[str, Any] = {
        "connect_timeout": 20,
        "keepalives_idle": 30,
        "client_encoding": "UTF8",
        **address.query,
    }
    try:
        connection = psycopg2.connect(**address.translate_connect_args(username="user"), **arguments)
    except psycopg2.Error as error:
        kind = ConnectionRefused if "authentication failed" in str(error) else ConnectionLost
        raise kind(f"the database cannot be reached: {str(error).strip().splitlines()[0]}") from None
    with closing(connection), connection.cursor() as cursor:
        try:
            connection.set_session(readonly=True)
            cursor.execute("SET TimeZone = %s; SET DateStyle = ISO; SET extra_float_digits = 1", [timezone])
            rows = cursor.mogrify(bound, dict(window)).decode()
            cursor.execute(f"SELECT * FROM ({rows}\n) AS q LIMIT 0")
            names = [sql.Identifier(column.name).as_string(cursor) for column in cursor.description or ()]
            # The cast spells booleans true and false, where COPY would write t and f.
            columns = ", ".join(f"c{index}::text AS {name}" for index, name in enumerate(names))
            aliases = ", ".join(f"c{index}" for index in range(len(names)))
            copy = (
                f"COPY (SELECT {columns} FROM ({rows}\n) AS q({aliases})) TO STDOUT (FORMAT csv, HEADER, FORCE_QUOTE *)"
            )
            with io.BufferedWriter(_Sink(write), 1 << 20) as file:
                cursor.copy_expert(copy, file)
        except psycopg2.Error as error:
            # A data error's text can quote a value, and these messages reach operators' logs.
            reason = type(error).__name__ if isinstance(error, psycopg2.DataError) else str(error).splitlines()[0]
            kind = ConnectionLost if isinstance(error, psycopg2.OperationalError) else ConnectionRefused
            raise kind(f"the query failed: {reason}") from None


def _sqlite(address: URL, query: str, window: Mapping[str, datetime], timezone: str, write: Write) -> None:
    # As text, a bare day sorts rightly against days and against times in either ISO spelling.
    days = {name: moment.date().isoformat() for name, moment in window.items()}
    uri = f"{Path(address.database or '').absolute().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=20)) as connection:
            connection.execute("PRAGMA query_only = ON")
            cursor = connection.execute(query.replace("\\:", ":"), days)
            with io.TextIOWrapper(io.BufferedWriter(_Sink(write), 1 << 20), "utf-8", newline="") as file:
                writer = csv.writer(file, quoting=csv.QUOTE_ALL)
                writer.writerow(column[0] for column in cursor.description)
                writer.writerows(cursor)
    except sqlite3.Error as error:
        passing = getattr(error, "sqlite_errorname", "") in ("SQLITE_BUSY", "SQLITE_CANTOPEN")
        raise (ConnectionLost if passing else ConnectionRefused)(f"the query failed: {error}") from None


class _Sink(io.RawIOBase):
    def __init__(self, write: Write) -> None:
        self._write = write

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._write(bytes(data))
        return len(data)
