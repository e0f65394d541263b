"""Writes the results of `groupchat run`, in the order of the inputs, as CSV or JSON Lines."""

from __future__ import annotations

import csv
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TextIO

from pydantic_core import to_jsonable_python

from groupchat.batch.inputs import Inputs
from groupchat.batch.result import BatchResult
from groupchat.context.variables import RESERVED_PREFIX
from groupchat.errors import GroupChatError

NOT_RUN = "not_run"
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_NOT_RUN_FIELDS = {"stop_reason": NOT_RUN, "stop_detail": "", "summary": "", "tokens": None, "cost": None}


def summarize(result: BatchResult) -> dict[str, Any]:
    """Return what is written of a chat, as JSON data, so that the chat itself need not be kept."""
    conversations = [inner for _, inner in result.state.conversation.walk()]
    agents = dict.fromkeys(name for one in conversations for name, agent in one.cursor.agents.items() if agent.output)
    changed = {change.key for one in conversations for change in one.context_changes}
    changed = {key for key in changed if not key.startswith(RESERVED_PREFIX)}
    fields = {
        "stop_reason": result.stop_reason,
        "stop_detail": result.stop_detail,
        "summary": result.summary if result.stop_reason != "error" and result.chat_history else "",
        "tokens": result.usage.total_tokens,
        "cost": result.usage.cost and round(result.usage.cost, 9),
        "outputs": {name: _output_of(result, name) for name in agents},
        "context": {key: value for key, value in result.state.context.items() if key in changed},
    }
    data: dict[str, Any] = to_jsonable_python(fields, fallback=repr, inf_nan_mode="strings", bytes_mode="base64")
    return data


def _output_of(result: BatchResult, name: str) -> Any:
    try:
        return result.output_of(name)
    except GroupChatError as error:
        return str(error)


def write_results(path: Path, inputs: Inputs, summaries: Mapping[str, dict[str, Any]]) -> None:
    """Write a row for each input. The file is replaced whole, so a crash leaves the earlier one."""
    records = [
        {"chat_id": row.chat_id, "input": row.cells, **summaries.get(row.chat_id, _NOT_RUN_FIELDS)}
        for row in inputs.rows
    ]
    is_json = path.suffix.lower() in (".jsonl", ".ndjson")
    draft = path.with_name(f".{path.name}.draft")
    # Excel reads a CSV file as UTF-8 only if it has a byte-order mark.
    with draft.open("w", encoding="utf-8" if is_json else "utf-8-sig", errors="backslashreplace", newline="") as file:
        if is_json:
            file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        else:
            _write_csv(file, list(map(_flatten, records)), inputs.delimiter)
    os.replace(draft, path)


def _flatten(record: dict[str, Any]) -> dict[str, Any]:
    """Lay a record out as cells: those of its input, and then its results, with a column for each parsed field."""
    cells = dict(record.pop("input"))
    for agent, output in record.pop("outputs", {}).items():
        fields = output if isinstance(output, dict) else {"output": output}
        record |= {f"{agent}.{name}": value for name, value in fields.items()}
    record |= {f"context.{name}": value for name, value in record.pop("context", {}).items()}
    if record["chat_id"] in cells.values() and "id" in map(str.casefold, cells):
        del record["chat_id"]
    return cells | {f"result.{name}" if name in cells else name: value for name, value in record.items()}


def _write_csv(file: TextIO, rows: list[dict[str, Any]], delimiter: str) -> None:
    header = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, header))
    writer.writerows([_cell(row.get(name)) for name in header] for row in rows)


def _cell(value: object) -> object:
    """Return a cell's value. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))):
        return f"'{value}"
    return "" if value is None else value
