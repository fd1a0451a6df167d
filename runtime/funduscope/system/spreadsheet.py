"""Write CSV files that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from funduscope.system.storage import write_atomically

Cell = str | int | float | None


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    write_atomically(path, csv_bytes(header, rows))


class GrowingCsv:
    """A CSV file that gains a row at a time, so that an interrupted run keeps what it has done."""

    def __init__(self, path: Path, header: Sequence[str]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("w+b", buffering=0)
        self._marked = False
        self.add(header)

    def add(self, row: Sequence[Cell]) -> None:
        line = _text([row])
        if not (self._marked or line.isascii()):
            self._file.seek(0)
            line, self._marked = f"\ufeff{self._file.read().decode()}{line}", True
            self._file.seek(0)
        self._file.write(line.encode())

    def close(self) -> None:
        self._file.close()


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> bytes:
    # Excel needs a byte-order mark to read UTF-8, and plain ASCII is safer without one.
    content = _text([header, *rows])
    return content.encode("ascii" if content.isascii() else "utf-8-sig")


def _text(rows: Iterable[Sequence[Cell]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue()


def _inert(cell: Cell) -> Cell:
    """Stop text such as =1+1 from being run as a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return cell
