"""Where one side of a batch comes from, and the original bytes that are kept of it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import msgspec
from upath import UPath

from darpan.app import App
from darpan.store.runs import Batch
from darpan_spark.runtime import progress
from darpan_spark.sides import Side


class LocalFile(msgspec.Struct, frozen=True, tag="file"):
    """A path on this machine. Only the operator can name one."""

    path: str


class Uploaded(msgspec.Struct, frozen=True, tag="upload"):
    upload_id: str


class RemoteFile(msgspec.Struct, frozen=True, tag="remote"):
    """A file of a connection: `path` if one was seen, or else the newest that fits `pattern`."""

    connection: str
    pattern: str
    path: str | None = None
    token: str = ""
    archive: str | None = None  # the folder that such files are moved to
    archived: bool = False  # this one has been moved from `path`


class Several(msgspec.Struct, frozen=True, tag="several"):
    """The files of one side for one token, when there is more than one."""

    pattern: str
    token: str
    paths: tuple[str, ...]


class Absent(msgspec.Struct, frozen=True, tag="absent"):
    """A file that did not arrive."""

    pattern: str
    token: str


class Query(msgspec.Struct, frozen=True, tag="query"):
    connection: str
    query: str
    timezone: str


Origin = LocalFile | Uploaded | RemoteFile | Several | Absent | Query


@dataclass(frozen=True)
class KeptOriginal:
    name: str
    size: int
    sha256: str
    location: str  # under the storage root
    path: str | None = None  # on its connection


def origin_of(batch: Batch, side: Side) -> Origin:
    origin: Origin = msgspec.convert(batch.sources[side], Origin)
    return origin


def originals_of(batch: Batch) -> dict[Side, KeptOriginal]:
    return msgspec.convert(batch.originals, dict[Side, KeptOriginal])


def as_json(value: object) -> Any:
    return msgspec.to_builtins(value)


class Keeper:
    """A file that hashes what is written to it."""

    closed = False

    def __init__(self, file: IO[bytes], location: str) -> None:
        self._file, self._location = file, location
        self._hash = hashlib.sha256()
        self.size = 0

    def write(self, data: bytes | memoryview) -> int:
        self._hash.update(data)
        self._file.write(data)
        self.size += len(data)
        progress.mark()
        return len(data)

    def original(self, name: str, path: str | None = None) -> KeptOriginal:
        return KeptOriginal(name, self.size, self._hash.hexdigest(), self._location, path)


@contextmanager
def keeping(app: App, location: str) -> Iterator[Keeper]:
    """A new file among a tenant's originals. It goes again if the block fails."""
    target: UPath = app.storage / location
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with target.open("wb") as file:
            yield Keeper(file, location)
    except BaseException:
        target.unlink(missing_ok=True)
        raise
