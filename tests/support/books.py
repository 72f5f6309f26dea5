"""The worked example of `docs/matching.md`, read from there so that it stays true."""

import re
from pathlib import Path

import yaml

_files, _saved_run = re.findall(r"(?s)```\w+\n(.*?)```", (Path(__file__).parents[2] / "docs/matching.md").read_text())[
    :2
]
_lines = _files.splitlines()[1:]
BOOKS = {
    "left": "".join(f"{line[:50].strip()}\n" for line in _lines if line[:50].strip()),
    "right": "".join(f"{line[50:]}\n" for line in _lines),
}
BANK = yaml.safe_load(_saved_run)
