"""A folder on this machine, as a connection."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from darpan.sources.errors import ConnectionLost
from darpan.sources.files import Entry, Files


class Folder(Files):
    def __init__(self, root: str) -> None:
        if not Path(root).is_dir():
            raise ConnectionLost("its folder is not there.")
        self.root = self._real(root)

    def _real(self, path: str) -> str:
        return str(Path(path).resolve())

    def _entries(self, folder: str) -> Iterator[Entry]:
        with os.scandir(folder) as listing:
            for each in listing:
                with suppress(FileNotFoundError):
                    if each.is_dir() or each.is_file():
                        yield _entry(each.name, each.stat())

    def _stat(self, path: str) -> Entry:
        return _entry(Path(path).name, Path(path).stat())

    def _download(self, path: str, write: Callable[[bytes], object]) -> None:
        copy(Path(path), write)

    def _upload(self, source: IO[bytes], size: int, path: str) -> None:
        with Path(path).open("xb") as file:
            shutil.copyfileobj(source, file)
            file.flush()
            os.fsync(file.fileno())  # a network share may say only now that it is full

    def _mkdir(self, path: str) -> None:
        Path(path).mkdir()

    def _remove(self, path: str) -> None:
        Path(path).unlink()

    def _rename(self, source: str, target: str) -> None:
        Path(target).touch(exist_ok=False)  # takes the name, which a rename alone would not check
        try:
            Path(source).replace(target)
        except OSError:
            Path(target).unlink()
            raise


def _entry(name: str, found: os.stat_result) -> Entry:
    return Entry(name, found.st_size, found.st_mtime, stat.S_ISDIR(found.st_mode))


def copy(path: Path, write: Callable[[bytes], object]) -> None:
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(1 << 20):
            write(chunk)
