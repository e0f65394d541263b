"""A small model may overlook a tool's result, and tell the user that it cannot do what it has just done."""

from __future__ import annotations

import re
from collections.abc import Sequence

from groupchat.models.prompt import Call, Entry, Result

_LONGEST_RESULT = 500  # characters; a longer one is rightly summed up without its numbers
_MOST_NUMBERS = 3  # a result with more is a record, of which an answer rightly gives only a part
_DIGITS = re.compile(r"\d+")
_THOUSANDS_MARK = re.compile(r"(?<=\d)[,. ](?=\d{3})")


def reminder(entries: Sequence[Entry], answer: str) -> str:
    """Return a note that repeats the latest results, if the answer has none of their numbers, or else nothing."""
    if len(entries) < 2 or entries[-1].role != "tool":
        return ""
    results = [part for part in entries[-1].parts if isinstance(part, Result) and not part.failed]
    returned = "\n".join(result.text for result in results)
    if len(returned) > _LONGEST_RESULT:
        return ""
    asked = "\n".join(part.arguments for part in entries[-2].parts if isinstance(part, Call))
    news = _numbers_in(returned) - _numbers_in(asked)
    if not 0 < len(news) <= _MOST_NUMBERS or news & _numbers_in(answer):
        return ""
    return "\n".join(f"(Your tool {result.name} has run, and returned: {result.text})" for result in results)


def _numbers_in(text: str) -> set[str]:
    return {*_DIGITS.findall(text), *_DIGITS.findall(_THOUSANDS_MARK.sub("", text))}
