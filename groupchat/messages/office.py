"""Reads Word and Excel files as text, since no model takes them as they are."""

from __future__ import annotations

import csv
import warnings
from collections.abc import Callable
from datetime import datetime, time
from io import BytesIO, StringIO
from typing import Any
from zipfile import BadZipFile, ZipFile

from groupchat._util.extras import needs
from groupchat.errors import MissingExtraError

WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
MOST_CELLS = 2_000_000  # with the empty ones between the others


class _TooLongError(Exception):
    pass


def read_office_file(data: bytes) -> tuple[str, str] | None:
    """Return the media type and the text of a .docx or .xlsx file, or None for any other.

    Raise `ValueError`, with the end of a sentence about the file, if it is one of those and cannot be read.
    """
    try:
        with ZipFile(BytesIO(data)) as archive:
            sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
    except (BadZipFile, ValueError, NotImplementedError):
        return None
    for start, (kind, most_bytes, read) in _READERS.items():
        if any(name.startswith(start) for name in sizes):
            try:
                if sum(size for name, size in sizes.items() if "/media/" not in name) > most_bytes:
                    raise _TooLongError
                return kind, read(BytesIO(data))
            except _TooLongError:
                raise ValueError("is too long to read. Send a part of it") from None
            except MissingExtraError:
                raise
            except Exception:  # the readers raise whatever a damaged part leads to
                raise ValueError("is damaged. Save it again, or as a PDF") from None
    return None


def _read_word(file: BytesIO) -> str:
    with needs("office"):
        import mammoth
        from markdownify import markdownify
    html = mammoth.convert_to_html(file, convert_image=lambda image: [], include_embedded_style_map=False).value
    plain: dict[str, Any] = {"escape_asterisks": False, "escape_underscores": False}
    return str(markdownify(html, heading_style="atx", table_infer_header=True, **plain)).strip()


def _read_excel(file: BytesIO) -> str:
    """Write each sheet as CSV under its name. A formula gives the value that was last saved with it."""
    with needs("office"):
        import defusedxml  # noqa: F401  (openpyxl refuses XML's entities only if this is installed)
        from openpyxl import load_workbook
    text = StringIO()
    cells = 0
    with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it leaves out
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # many programs write a wrong size
            text.write(f"\n# Sheet: {sheet.title}\n")
            for row in sheet.iter_rows(values_only=True):
                if (cells := cells + max(len(row), 1)) > MOST_CELLS:
                    raise _TooLongError
                if any(value is not None for value in row):
                    csv.writer(text, lineterminator="\n").writerow(map(_as_shown, row))
    return text.getvalue().strip()


def _as_shown(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's own precision, so 0.1 + 0.2 is 0.3
    return value.date() if isinstance(value, datetime) and value.time() == time() else value


# By the start of the name of its main part: a file's type, the most that its parts may unpack to, and its reader.
_READERS: dict[str, tuple[str, int, Callable[[BytesIO], str]]] = {
    "word/document": (WORD, 20 * 2**20, _read_word),
    "xl/workbook.xml": (EXCEL, 60 * 2**20, _read_excel),
}
