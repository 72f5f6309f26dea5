"""File name patterns: `{date}`, `{date:%d.%m.%Y}`, `{batch}` and `*`."""

import posixpath
import re
from dataclasses import dataclass
from datetime import date, datetime
from enum import Enum, auto
from functools import cached_property

from darpan.sources.errors import ConnectionRefused
from darpan.sources.files import Entry, Files

_PIECE = re.compile(r"\{date(?::[^{}/]+)?\}|\{batch\}|.", re.S)
_DIGITS = {"%Y": "[0-9]{4}", "%y": "[0-9]{2}", "%m": "[0-9]{2}", "%d": "[0-9]{2}"}
# What upload tools call a file while they write it.
_UNFINISHED = re.compile(r"(?i)^[.~]|\.(part|filepart|partial|tmp|temp|crdownload)$")


class State(Enum):
    DROPPED = auto()  # where its pattern looks
    ARCHIVED = auto()  # as it was reconciled
    CHANGED = auto()  # written to in the archive
    DELETED = auto()  # from the archive


@dataclass(frozen=True)
class Dropped:
    """One version of a file that fits a pattern."""

    path: str
    size: int
    modified: float
    token: str  # what its partner's name must hold too
    state: State = State.DROPPED
    archived_as: str | None = None

    @property
    def place(self) -> str:
        return self.archived_as or self.path

    @property
    def stamp(self) -> str:
        return f"{self.size}:{self.modified}:{self.place}"


@dataclass(frozen=True)
class Watched:
    """Where a side's files are looked for."""

    connection: str
    pattern: str
    archive: str | None


@dataclass(frozen=True)
class Pattern:
    text: str

    @cached_property
    def tokens(self) -> frozenset[str]:
        """What pairs its files. Without `{date}` or `{batch}`, whatever `*` stands for does."""
        named = frozenset(re.findall(r"\{(date|batch)", self.text))
        return named or (frozenset({"batch"}) if "*" in self.text else named)

    def check(self) -> None:
        checked_path(self.text)
        pieces = _PIECE.findall(self.text)
        if "{" in pieces or "}" in pieces or self.text.count("*") + self.text.count("{batch}") > 3:
            raise ValueError("a path can hold {date}, {date:%d.%m.%Y}, and up to three of {batch} and *.")
        for layout in re.findall(r"\{date:([^{}]+)\}", self.text):
            if sorted(each.lower() for each in re.findall("%.?", layout)) != ["%d", "%m", "%y"] or "%M" in layout:
                raise ValueError("a date in a path is spelt with %Y (or %y), %m and %d.")

    def find(self, files: Files, archive: str | None = None) -> list[Dropped]:
        """The files that fit, oldest first. A wildcard does not lead into the `archive`."""
        *parents, name = self.text.split("/")
        folders = [""]
        for parent in parents:
            folders = [posixpath.join(f, each) for f in folders for each in self._subfolders(files, f, parent)]
        found = [
            Dropped(path, entry.size, entry.modified, token)
            for folder in folders
            if folder != archive
            for entry in self._entries(files, folder)
            if not entry.is_folder
            and (not _UNFINISHED.search(entry.name) or _UNFINISHED.search(name))
            and (token := self.token_of(path := posixpath.join(folder, entry.name))) is not None
        ]
        return sorted(found, key=lambda file: (file.modified, file.path))

    def token_of(self, path: str) -> str | None:
        """
        >>> Pattern("out/orders_{date}_*.csv").token_of("out/Orders_20261214_v2.CSV")
        '2026-12-14'
        """
        if not (match := self._regex.fullmatch(path)):
            return None
        values: dict[str, list[str]] = {"date": [], "batch": []}
        for piece, text in zip(self._captured, match.groups(), strict=True):
            if piece.startswith("{date"):
                layout = piece[6:-1]
                try:
                    day = datetime.strptime(text if layout else re.sub("[-_.]", "", text), layout or "%Y%m%d")  # noqa: DTZ007
                except ValueError:
                    return None
                values["date"] = [day.date().isoformat()]
            elif piece == "{batch}" or "{" not in self.text:
                values["batch"].append(text.casefold())
        return " ".join([*values["date"], *values["batch"]])

    @cached_property
    def _captured(self) -> list[str]:
        return [piece for piece in _PIECE.findall(self.text) if len(piece) > 1 or piece == "*"]

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        return re.compile("".join(map(_translated, _PIECE.findall(self.text))), re.I)

    def _subfolders(self, files: Files, folder: str, name: str) -> list[str]:
        if not re.search("[*{]", name):
            return [name]
        fits = Pattern(name)._regex.fullmatch
        return [entry.name for entry in self._entries(files, folder) if entry.is_folder and fits(entry.name)]

    def _entries(self, files: Files, folder: str) -> list[Entry]:
        """The folder before the first wildcard must be there. Those below it come with their files."""
        if folder != posixpath.dirname(re.split("[*{]", self.text)[0]):
            return files.entries_if_there(folder)
        try:
            return files.entries(folder)
        except (FileNotFoundError, NotADirectoryError):
            raise ConnectionRefused(f'there is no folder "{folder}". Make it, or correct the path.') from None


def checked_path(path: str) -> str:
    if {"", ".", ".."} & set(path.removesuffix("/").split("/")) or "\\" in path:
        raise ValueError("a path is relative to its connection's root, with / between folders and no . or .. in it.")
    return path.removesuffix("/")


def day_of(token: str) -> date | None:
    try:
        return date.fromisoformat(token[:10]) if re.match(r"\d{4}-\d\d-\d\d", token) else None
    except ValueError:
        return None


def batch_name(token: str) -> str:
    """
    >>> batch_name("2026-12-14 eu"), batch_name("2026-12-14"), batch_name("7")
    ('eu', '', '7')
    """
    return token[11:] if day_of(token) else token


def in_order(token: str) -> list[str]:
    """A sort key under which batch 9 comes before batch 10."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"([0-9]+)", token)]


def _translated(piece: str) -> str:
    if piece.startswith("{date:"):
        return f"({''.join(_DIGITS.get(each) or re.escape(each) for each in re.findall('%.|.', piece[6:-1]))})"
    wildcards = {"{date}": "([0-9]{4}[-_.]?[0-9]{2}[-_.]?[0-9]{2})", "{batch}": "([^/]+)", "*": "([^/]*)"}
    return wildcards.get(piece) or re.escape(piece)
