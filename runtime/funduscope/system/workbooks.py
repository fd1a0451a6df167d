"""A workbook's cells as text."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from funduscope.errors import DataError, one_line

Rows = Sequence[Sequence[str | None]]


def sheets_in(file: Path, data: bytes) -> Iterator[tuple[str, Rows]]:
    """An ID or a telephone number may be a number whose format supplies its leading zeros."""
    import fastexcel

    try:
        workbook = fastexcel.read_excel(data)
        for name in workbook.sheet_names:
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            yield name, _padded(data, name) if _pads_numbers(data) else sheet.to_polars().rows()
    except fastexcel.FastExcelError as error:
        raise DataError(f"{file}: not a readable workbook ({one_line(error)})") from error


def _pads_numbers(data: bytes) -> bool:
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(io.BytesIO(data)) as parts:
        return b'formatCode="00' in parts.read("xl/styles.xml")
    return False


def _padded(data: bytes, sheet: str) -> Rows:
    """fastexcel does not give formats, and openpyxl is many times slower."""
    import openpyxl

    def text(value: object, form: str | None) -> str | None:
        if isinstance(value, int) and re.fullmatch(r'00[0 \\"-]*', form or ""):
            return str(value).zfill((form or "").count("0"))
        return None if value is None else str(value)

    rows = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)[sheet].rows
    return [[text(cell.value, cell.number_format) for cell in row] for row in rows]
