"""A folder on this machine, as a connection."""

import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from darpan_dagster.clients.errors import ConnectionLost
from darpan_dagster.clients.files import Entry, Files


class Folder(Files):
    def __init__(self, root: str) -> None:
        if not Path(root).is_dir():
            raise ConnectionLost("its folder is not there.")
        self.root = self._real(root)

    def _real(self, path: str) -> str:
        return str(Path(path).resolve())

    def _entries(self, folder: str) -> Iterator[Entry]:
        for path in Path(folder).iterdir():
            with suppress(FileNotFoundError):
                if path.is_dir() or path.is_file():
                    yield self._stat(str(path))

    def _stat(self, path: str) -> Entry:
        found = Path(path).stat()
        return Entry(Path(path).name, found.st_size, found.st_mtime, stat.S_ISDIR(found.st_mode))

    def _download(self, path: str, write: Callable[[bytes], object]) -> None:
        copy(Path(path), write)

    def _create(self, path: str) -> IO[bytes]:
        return Path(path).open("xb")

    def _mkdir(self, path: str) -> None:
        Path(path).mkdir()

    def _remove(self, path: str) -> None:
        Path(path).unlink()

    def _rename(self, source: str, target: str) -> None:
        Path(target).touch(exist_ok=False)  # takes the name, which a rename alone would not check
        Path(source).replace(target)


def copy(path: Path, write: Callable[[bytes], object]) -> None:
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(1 << 20):
            write(chunk)
