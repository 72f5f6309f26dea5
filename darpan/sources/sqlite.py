"""Stream a SQLite query's rows as CSV."""

import csv
import io
import re
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from decimal import Decimal
from pathlib import Path

from darpan.sources.errors import ConnectionLost, ConnectionRefused
from darpan.sources.sqlite_window import NOT_A_TIME, with_window
from darpan.sources.watchdog import Watchdog
from darpan.sources.window import Window
from darpan_spark.errors import DarpanError

_AS_PYTHON_SPELLS = re.compile(r"\"b['\"]|e[+-][0-9]+\"")  # a blob, or a float with an exponent


def export(path: str, query: str, window: Window, watchdog: Watchdog, write: Callable[[bytes], object]) -> None:
    uri, patience = f"{Path(path).absolute().as_uri()}?mode=ro", min(watchdog.lock_timeout, 2_000_000)
    ended: list[bool] = []
    with watchdog.watching(lambda: ended.append(True)):
        try:
            with closing(sqlite3.connect(uri, uri=True, timeout=patience)) as connection:
                connection.set_progress_handler(lambda: bool(ended), 100_000)
                connection.execute("PRAGMA query_only = ON")
                cursor = connection.execute(with_window(connection, query, window))
                write(_csv([[column[0] for column in cursor.description]]).encode())
                while rows := cursor.fetchmany(200):
                    if _AS_PYTHON_SPELLS.search(text := _csv(rows)):  # seldom, and looking at each value is slow
                        text = _csv(map(_spelt, row) for row in rows)
                    write(text.encode())
        except sqlite3.Error as error:
            raise _explained(error, watchdog) from None


def _csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO(newline="")
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()


def _spelt(value: object) -> object:
    r"""A blob as PostgreSQL spells one, and a float in the fewest digits that give it back.

    >>> _spelt(b"\x00A"), _spelt(1.5e-7)
    ('\\x0041', '0.00000015')
    """
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    return f"{Decimal(repr(value)):f}" if isinstance(value, float) and "e" in repr(value) else value


def _explained(error: sqlite3.Error, watchdog: Watchdog) -> DarpanError:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith("SQLITE_BUSY"):
        return watchdog.locked_out()
    if "user-defined function" in str(error):
        return ConnectionRefused(NOT_A_TIME)
    reason = str(error).partition(" with text ")[0]  # what follows is a value
    return (ConnectionLost if name == "SQLITE_CANTOPEN" else ConnectionRefused)(f"the query failed: {reason}")
