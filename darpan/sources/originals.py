"""The bytes that are kept of each side of a batch, as they were fetched or uploaded."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import msgspec
from upath import UPath

from darpan.app import App
from darpan.store.runs import Batch
from darpan_spark.runtime import progress
from darpan_spark.sides import Side


@dataclass(frozen=True)
class KeptOriginal:
    name: str
    size: int
    sha256: str
    location: str  # under the storage root
    path: str | None = None  # on its connection


def originals_of(batch: Batch) -> dict[Side, KeptOriginal]:
    return msgspec.convert(batch.originals, dict[Side, KeptOriginal])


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
