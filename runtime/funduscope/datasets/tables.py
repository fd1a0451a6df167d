"""Read a table from a text file or a workbook, as people save them. Every cell stays text."""

import csv
import logging
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

import chardet
import polars as pl

from funduscope.errors import DataError, one_line
from funduscope.system.workbooks import sheets_in

log = logging.getLogger("funduscope")

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOKS)

# Among all code pages, a table's few accented letters are too little to choose by.
_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "cp1251",
)
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30  # how far down the header may be

NO_VALUE = {"na", "n/a", "#n/a", "nan", "null", "-", "?", "unknown"}
_UNIT = re.compile(
    r"[(\[].*[)\]]|[dmy]{1,4}([-/. ])[dmy]{1,4}\1[dmy]{1,4}|[mf] ?/ ?[mf]|years", re.IGNORECASE
)

IsHeader = Callable[[Collection[str]], bool]


@dataclass(frozen=True)
class Table:
    file: Path
    header: list[str]  # in lower case, with underscores between words
    header_row: int  # counted from 1, as a spreadsheet does
    body: Sequence[Sequence[str | None]]
    names: Mapping[str, str] = field(default_factory=dict)  # by which `rows` calls some columns

    @property
    def columns(self) -> list[str]:
        return [self.names.get(name, name) for name in self.header]

    @property
    def units(self) -> dict[str, str]:
        """By column, if the row under the header holds such as (dd/mm/yyyy) and no data."""
        first = next(self._rows(), (0, {}))[1]
        plain = (cell for cell in first.values() if not _UNIT.fullmatch(cell))
        no_data = not any(re.search(r"\d", cell) for cell in plain)
        return first if no_data and any(map(_UNIT.fullmatch, first.values())) else {}

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """The number and the filled cells of each row that has any."""
        return islice(self._rows(), bool(self.units), None)

    def values(self, columns: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
        """The same for these columns, without cells such as N/A. Na may be somebody's name."""
        for name in columns:
            if self.columns.count(name) > 1:
                raise DataError(
                    f"{self.file}: two columns are named '{name}'; rename or remove one"
                )
        for number, row in self.rows():
            given = (
                name for name, cell in row.items() if cell == "Na" or cell.lower() not in NO_VALUE
            )
            yield number, {name: row[name] for name in given if name in columns}

    def _rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        for number, row in enumerate(self.body, start=self.header_row + 1):
            cells = [(cell or "").strip() for cell in row]
            if any(cells[len(self.header) :]):
                raise DataError(
                    f"{self.file}, row {number}: it has more cells than the header; "
                    "put quotes around text that holds the separator"
                )
            filled = {name: cell for name, cell in zip(self.header, cells, strict=False) if cell}
            # A row of signs holds nothing, and files that were joined repeat their header.
            if any(
                column_name(c) != name and re.search(r"[^\W_]", c) for name, c in filled.items()
            ):
                yield number, {self.names.get(name, name): cell for name, cell in filled.items()}


def read_table(file: Path, is_header: IsHeader, data: bytes | None = None) -> Table | None:
    """The table under the first row whose names satisfy `is_header`, or None if no row does."""
    try:
        read = _read_workbook if file.suffix.lower() in WORKBOOKS else _read_text
        return read(file, file.read_bytes() if data is None else data, is_header)
    except (OSError, UnicodeError, csv.Error, pl.exceptions.PolarsError) as error:
        raise DataError(f"{file}: {one_line(error)}") from error


def column_name(cell: str | None) -> str:
    return re.sub(r"[\s-]+", "_", (cell or "").strip().lower())


def _names(cells: Sequence[str | None]) -> list[str]:
    return [column_name(cell) for cell in cells]


def _read_text(file: Path, data: bytes, is_header: IsHeader) -> Table | None:
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False
    )
    if (encoding := found["encoding"]) is None:
        raise DataError(f"{file}: cannot be read as text; save it as CSV UTF-8")
    if not (encoding.startswith("utf") or data.isascii()):
        log.warning("%s: read as %s; if names look wrong, save it as CSV UTF-8", file, encoding)
    lines = re.split(r"\r*\n|\r", data.decode(encoding).rstrip("\x1a"))
    # csv.Sniffer is misled by a title above the table, so the header itself picks the separator.
    for position, line in enumerate(lines[:_TITLE_ROWS], start=1):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            split = partial(csv.reader, delimiter=separator, skipinitialspace=True)
            if is_header(header := _names(next(split([line])))):
                rows: list[Sequence[str | None]] = []
                try:
                    rows.extend(split((f"{each}\n" for each in lines[position:]), strict=True))
                except csv.Error as error:
                    raise DataError(
                        f"{file}, row {position + len(rows) + 1}: a quotation mark is out of "
                        "place; remove it, or save it from a spreadsheet"
                    ) from error
                return Table(file, header, position, rows)
    return None


def _read_workbook(file: Path, data: bytes, is_header: IsHeader) -> Table | None:
    found: dict[str, Table] = {}
    for name, rows in sheets_in(file, data):
        for position, row in enumerate(rows[:_TITLE_ROWS], start=1):
            if is_header(_names(row)):
                found[name] = Table(file, _names(row), position, rows[position:])
                break
    if len(found) > 1:
        raise DataError(
            f"{file}: the sheets {', '.join(found)} all hold such a table; keep only one"
        )
    return next(iter(found.values()), None)
