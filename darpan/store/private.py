"""Keep what Darpan stores from the machine's other users.

Only files and folders that are Darpan's own are changed, never those that hold them. The umask is left alone,
because exports and uploads should follow it.
"""

import os
import stat
from contextlib import suppress
from pathlib import Path
from tempfile import mkstemp

from darpan_spark.errors import DarpanError

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


class NotPrivate(DarpanError):
    """Other users could read something, and that cannot be changed."""

    def __init__(self, path: Path, reason: str | None) -> None:
        super().__init__(
            f"{path} cannot be kept from other users: {reason}. "
            "Give it to the user who runs Darpan, on a file system that has permissions."
        )


def restrict(path: Path) -> None:
    """Close a file or folder to other users, if it exists."""
    try:
        found = path.stat()
        if found.st_uid != os.geteuid() and path.parent.stat().st_mode & stat.S_IWOTH:
            raise NotPrivate(path, "another user put it there")
        if found.st_mode & _OTHERS:
            path.chmod(stat.S_IMODE(found.st_mode) & ~_OTHERS)
            if not is_private(path):
                raise NotPrivate(path, "its file system ignores the change")
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise NotPrivate(path, error.strerror) from None


def private_folder(path: Path) -> Path:
    """Make a folder, or restrict the one that is there. That protects all that it holds."""
    for folder in (path.parent, path):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    restrict(path)
    return path


def private_file(path: Path) -> None:
    """Make an empty file, or restrict the one that is there without opening it, which would release its locks."""
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    restrict(path)


def write_secret(path: Path, text: str) -> None:
    """Replace a file in one step."""
    descriptor, name = mkstemp(".partial", path.name, path.parent)
    partial = Path(name)
    try:
        with os.fdopen(descriptor, "w") as file:
            restrict(partial)
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_private(path: Path) -> bool:
    return not path.stat().st_mode & _OTHERS


def is_for_a_group(folder: Path) -> bool:
    """Whether a folder was set up to be shared: it hands its group down, and is closed to everyone else."""
    return folder.is_dir() and folder.stat().st_mode & (stat.S_ISGID | stat.S_IRWXO) == stat.S_ISGID
