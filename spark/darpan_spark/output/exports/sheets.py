"""Put rows of text into worksheets without Excel changing, running or dropping any of it."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count, islice
from typing import Any

Cell = str | int | None
MAX_ROWS = 1_048_576
MAX_CHARACTERS = 32_767
_EXACT_DIGITS = 15
_NUMBER = re.compile(r"(?!-0(?:\.0*)?\Z)-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")
_CUT = " … [cut at Excel's limit; the CSV and JSON outputs hold it all]"


class Sheets:
    def __init__(self, workbook: Any) -> None:
        self._workbook = workbook
        self.bold = workbook.add_format({"bold": True})
        self._places = cache(lambda n: workbook.add_format({"num_format": f"0.{'0' * n}".rstrip(".")}))

    def table(self, title: str, header: Sequence[str], rows: Iterable[Sequence[Cell]], limit: int = MAX_ROWS) -> None:
        """Write any rows under a header, going on to another sheet once one holds `limit` rows."""
        rows = iter(rows)
        for number in count(1):
            if (first := next(rows, None)) is None:
                return
            sheet = self._workbook.add_worksheet(title if number == 1 else f"{title} {number}")
            sheet.freeze_panes(1, 0)
            for column, (name, cell) in enumerate(zip(header, first, strict=True)):
                sheet.set_column(column, column, min(50, max(len(name), len(str(cell or "")), 8) + 4))
            self.row(sheet, 0, header, self.bold)
            self.row(sheet, last := 1, first)
            for last, cells in enumerate(islice(rows, limit - 2), 2):
                self.row(sheet, last, cells)
            sheet.autofilter(0, 0, last, len(header) - 1)

    def row(self, sheet: Any, row: int, cells: Sequence[Cell], style: Any = None) -> None:
        """Text becomes a number only if Excel then shows the same characters."""
        for column, cell in enumerate(cells):
            if cell is None:
                continue
            if isinstance(cell, int):
                sheet.write_number(row, column, cell, style)
            elif not style and (number := _NUMBER.fullmatch(cell)) and _digits(cell) <= _EXACT_DIGITS:
                sheet.write_number(row, column, float(cell), self._places(len(number[1] or "")))
            elif (text := _fitted(cell)).startswith("<r>") and text.endswith("</r>"):
                # XlsxWriter would take this for markup of its own and leave it unescaped.
                sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
            else:
                sheet.write_string(row, column, text, style)


def _digits(number: str) -> int:
    return len(number) - ("-" in number) - ("." in number)


def _fitted(text: str) -> str:
    text = text.replace("\x1f", "␟")
    if len(text) <= MAX_CHARACTERS // 2 or len(units := text.encode("utf-16-le")) <= 2 * MAX_CHARACTERS:
        return text
    return units[: 2 * (MAX_CHARACTERS - len(_CUT))].decode("utf-16-le", "ignore") + _CUT
