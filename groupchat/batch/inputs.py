"""Reads the inputs of `groupchat run` from CSV or JSON Lines."""

from __future__ import annotations

import csv
import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from groupchat._util.files import FileError, json_values, read_text
from groupchat._util.text import is_name, listing, suggest

MAX_FILE_BYTES = 500_000_000
_MESSAGE_COLUMNS = ("message", "messages", "opening", "text", "prompt", "input", "question", "content")
_ID_COLUMNS = ("id", "chat_id")
_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 20


@dataclass(frozen=True)
class Columns:
    """The columns that the user has named. Each that is None is found by its usual names."""

    message: str | None = None
    id: str | None = None
    file: str | None = None

    @property
    def for_message(self) -> tuple[str, ...]:
        return (self.message,) if self.message else _MESSAGE_COLUMNS


@dataclass(frozen=True)
class Row:
    chat_id: str
    message: Any
    file: Path | None
    variables: dict[str, Any]
    cells: dict[str, Any]  # all of them, as the file has them


@dataclass(frozen=True)
class Inputs:
    rows: list[Row]
    delimiter: str = ","


def read_inputs(path: Path, columns: Columns, defaults: Mapping[str, Any]) -> Inputs:
    """Read and check every row, so that a mistake is found before any chat runs.

    `defaults` are the pattern's context variables, whose names and types the other columns take.
    """
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise FileError(f"{path} is a workbook. Save its sheet as CSV.")
    text = read_text(path, MAX_FILE_BYTES)
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith(("{", "[{"))
    delimiter, records = (",", _json_records(text, path)) if is_json else _csv_records(text, path, columns)
    reader = _RowReader(path, columns, defaults)
    rows = [reader.read(cells, where) for where, cells in records]
    if not rows:
        raise FileError(f"{path} holds no inputs. A CSV file needs a header, such as id,message, and rows below it.")
    return Inputs(rows, delimiter)


_Records = Iterator[tuple[str, dict[str, Any]]]


def _json_records(text: str, path: Path) -> _Records:
    for line, value in json_values(text, path):
        listed = enumerate(value, 1) if isinstance(value, list) else [(0, value)]
        for number, record in listed:
            where = f"{path}, item {number}" if number else f"{path}, line {line}"
            if not isinstance(record, dict | str):
                raise FileError(f'{where} must be an object, such as {{"id": "a", "message": "Hello"}}.')
            yield where, record if isinstance(record, dict) else {"message": record}


def _csv_records(text: str, path: Path, columns: Columns) -> tuple[str, _Records]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    delimiter, header_line = _find_header(text, columns)

    def records() -> _Records:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        header: list[str] = []
        line = 1
        try:
            for cells in reader:
                if line >= header_line and any(map(str.strip, cells)):
                    cells = [cell.strip() for cell in cells]
                    if not header:
                        header = cells
                    elif cells != header:  # files that were joined have it again
                        yield f"{path}, line {line}", _name_cells(header, cells, f"{path}, line {line}")
                line = reader.line_num + 1
        except csv.Error as error:
            advice = 'Put such a cell in quotes, and write a quote inside it as "".'
            raise FileError(f"{path}, line {line} has a stray or missing quote ({error}). {advice}") from None

    return delimiter, records()


def _find_header(text: str, columns: Columns) -> tuple[str, int]:
    """Return the delimiter and the header's line: the first that names the message column, or else the first."""
    lines = list(islice(io.StringIO(text), _MOST_TITLE_ROWS))
    wanted = {_fold(name) for name in (*columns.for_message, columns.file) if name}
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if wanted.intersection(map(_fold, cells)):
                return delimiter, number
    first = next((number for number, line in enumerate(lines) if line.strip() and not line.startswith("sep=")), 0)
    return max(_DELIMITERS, key=lines[first].count if lines else len), first + 1


def _name_cells(header: list[str], cells: list[str], where: str) -> dict[str, Any]:
    named = dict.fromkeys(filter(None, header), "")
    if len(named) < len(list(filter(None, header))):
        raise FileError(f"{where} is under a header that names a column twice. Rename one.")
    for position, cell in enumerate(cells):
        if position < len(header) and header[position]:
            named[header[position]] = cell
        elif cell and position:  # an unnamed first column holds the row numbers that pandas and R write
            raise FileError(f"{where} has a cell under no heading. Put a cell that holds a delimiter in quotes.")
    return named


class _RowReader:
    def __init__(self, path: Path, columns: Columns, defaults: Mapping[str, Any]) -> None:
        self._path = path
        self._columns = columns
        self._defaults = defaults
        self._variable_names = {_fold(name): name for name in defaults if isinstance(name, str)}
        self._first_seen: dict[str, str] = {}
        self._repeats: Counter[str] = Counter()

    def read(self, cells: dict[str, Any], where: str) -> Row:
        columns = self._columns
        rest = dict(cells)
        id_name = _find_column(rest, [columns.id] if columns.id else _ID_COLUMNS, where, required=bool(columns.id))
        chat_id = self._check_id(rest.pop(id_name), where) if id_name else self._make_id(cells)
        file_name = _find_column(rest, [columns.file], where, required=True) if columns.file else None
        file = self._find_file(rest.pop(file_name), where) if file_name else None
        name = _find_column(rest, columns.for_message, where, required=bool(columns.message))
        if name is None and id_name and len(rest) == 1 and not (file_name or _fold(*rest) in self._variable_names):
            (name,) = rest
        if name is None and not file_name:
            problem = f"{where} has no column 'message'. Its columns are {listing(cells)}."
            raise FileError(f"{problem} Add a header row, or name the column with --message-column.")
        message = rest.pop(name) if name else ""
        if not (file or (message.strip() if isinstance(message, str) else isinstance(message, list) and message)):
            raise FileError(f"{where} has no text under {name or file_name!r}. Fill it in, or remove the row.")
        return Row(chat_id, message, file, self._read_variables(rest, where), cells)

    def _check_id(self, value: object, where: str) -> str:
        chat_id = str(value).strip()
        if not isinstance(value, str | int) or not is_name(chat_id):
            raise FileError(f"{where} needs an id of 1 to 256 printable characters, not {value!r:.60}.")
        if (first := self._first_seen.setdefault(chat_id, where)) != where:
            raise FileError(f"{where} has the id {chat_id!r}, as {first.rpartition(', ')[2]} has. Give each its own.")
        return chat_id

    def _make_id(self, cells: dict[str, Any]) -> str:
        """Name a row after what it holds, so that it keeps its chat when other rows are added or sorted."""
        content = sorted((_fold(name), json.dumps(value)) for name, value in cells.items() if value != "")
        digest = sha256(json.dumps(content).encode()).hexdigest()[:16]
        self._repeats[digest] += 1
        return digest if self._repeats[digest] == 1 else f"{digest}-{self._repeats[digest]}"

    def _find_file(self, name: object, where: str) -> Path | None:
        file = self._path.parent / str(name) if name else None
        if file and not file.is_file():
            raise FileError(f"{where} names the file {name!r:.200}, and there is none at {file}.")
        return file

    def _read_variables(self, cells: dict[str, Any], where: str) -> dict[str, Any]:
        variables: dict[str, Any] = {}
        for name, value in cells.items():
            if _fold(name) in ("context", "context_variables") and isinstance(value, dict):
                variables |= value
            elif value != "":  # an empty cell leaves the default
                variable = self._variable_names.get(_fold(name), name)
                variables[variable] = _convert(value, self._defaults.get(variable), f"{where}, under {name!r}")
        return variables


def _convert(value: Any, default: object, where: str) -> Any:
    """Give a cell's text the type of its variable's default, since "false" and "0" would otherwise count as true."""
    words = {bool: "true or false", int: "a number, such as 1234.5", float: "a number, such as 1234.5"}
    if not isinstance(value, str) or type(default) not in words:
        return value
    try:
        return (_FLAG if isinstance(default, bool) else _NUMBER).validate_python(value)
    except ValidationError:
        raise FileError(f"{where}, must be {words[type(default)]}, not {value!r:.60}.") from None


_FLAG = TypeAdapter(bool)
_NUMBER: TypeAdapter[float] = TypeAdapter(int | float)


def _find_column(cells: Mapping[str, Any], names: Iterable[str], where: str, required: bool) -> str | None:
    wanted = [_fold(name) for name in names]
    found = [name for name in cells if _fold(name) in wanted]
    if required and not found:
        hint = suggest(wanted[0], cells) or f" Its columns are {listing(cells)}."
        raise FileError(f"{where} has no column {wanted[0]!r}.{hint}")
    if len(found) > 1 and wanted[0] not in map(_fold, found):
        raise FileError(f"{where} has the columns {listing(found)}. Say which is the message with --message-column.")
    return min(found, key=lambda name: wanted.index(_fold(name)), default=None)


def _fold(name: str) -> str:
    return "_".join(name.casefold().replace("-", " ").split())
