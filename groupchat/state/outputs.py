"""A chat's latest reply in a `response_format`, and the object that it stands for."""

from __future__ import annotations

import json
from typing import Any

from pydantic import BaseModel

from groupchat._util.frozen import Record
from groupchat.context import classes
from groupchat.errors import ModelError, StoreError
from groupchat.messages.message import Message


class Output(Record, frozen=True):
    model: str | None = None  # the name of its pydantic class; None where the format is a schema
    json: str | None = None  # where the message shows something else, as through the class's `format()`
    at: int = 0  # the message's place in the log

    @classmethod
    def of(cls, response_format: object, written: str, shown: str) -> Output:
        is_model = isinstance(response_format, type) and issubclass(response_format, BaseModel)
        name = classes.name_of(response_format) if is_model else None  # type: ignore[arg-type]
        return cls(name, None if written == shown.strip() else written)

    def parsed(self, log: list[Message]) -> Any:
        message = log[self.at]
        text = self.json or message.text
        model: Any = self.model and classes.find_class("model", self.model, {})
        if self.model and model is None:
            raise StoreError(f"The output's class {self.model!r} is not defined in this process. Import it first.")
        try:
            return model.model_validate_json(text) if model else json.loads(text)
        except ValueError:
            raise ModelError(f"The reply of {message.name!r} does not fit its response_format.") from None
