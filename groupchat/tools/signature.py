"""A function's parameters as a JSON schema, and a model's arguments as that function's values."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from groupchat._util.regexes import late_regex
from groupchat._util.text import shortened
from groupchat.callbacks.run_context import RunContext, Supply, injections, resolved_type
from groupchat.context.variables import ContextVariables
from groupchat.errors import DefinitionError
from groupchat.messages.message import to_json

_JSON_TYPES: dict[type, str] = {bool: "boolean", int: "integer", float: "number"}
_MANY_DIGITS = late_regex(r"[\d.]{17}")  # more than a float is sure to hold
_Parameter = inspect.Parameter
# The parser's own output will not do, since it drops each section whose title it does not know.
_PARAMETER_LIST = late_regex(
    r"""
      ^ (?:Args|Arguments|Parameters|Params) :[ \t]*\n (?: [ \t]+.*\n | \n )*+   # Google's style
    | ^ Parameters [ \t]*\n -{3,}[ \t]*\n (?: (?! .*\n -{3} ) .*\n )*+           # NumPy's
    | ^ [:@] (?:param|parameter|arg|argument|type) \b .*\n (?: [ \t]+.*\n )*+    # reST and epydoc
    """,
    re.MULTILINE | re.VERBOSE,
)


class ArgumentsError(ValueError):
    """The model's arguments do not fit. The text goes back to the model."""


class _Untitled(GenerateJsonSchema):
    """A schema generator that leaves out titles, which repeat the names and cost tokens on every call."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Signature:
    """A tool's parameters. If `schema` is given, a model's arguments are passed on without validation."""

    def __init__(self, function: Callable[..., Any], name: str, schema: Mapping[str, Any] | None) -> None:
        self._function = function
        self._name = name
        self._parameters = inspect.signature(function).parameters
        self._takes_any = any(one.kind is _Parameter.VAR_KEYWORD for one in self._parameters.values())
        self._leading = [one for one in self._parameters.values() if one.kind is _Parameter.POSITIONAL_ONLY]
        self._injections = injections(function)
        self._hidden = {*self._injections, *_bound_keywords(function)}  # no model sees or sets these
        self._model = self._build_model() if schema is None else None
        fields = self._model.__pydantic_fields__.values() if self._model else ()
        self._default_to_none = {field.alias for field in fields if field.default is None}
        self.schema = self._build_schema(self._model) if self._model else self._without_hidden(schema or {})

    @property
    def names(self) -> list[str]:
        """Return the names of the parameters that the model fills."""
        return list(self.schema.get("properties", ()))

    @property
    def requires_deps(self) -> bool:
        wanted = (name for name, injection in self._injections.items() if injection.supply is Supply.DEPS)
        return any(self._parameters[name].default is _Parameter.empty for name in wanted)

    @property
    def takes_key(self) -> bool:
        """Return whether the function has an `idempotency_key` parameter."""
        return any(injection.supply is Supply.KEY for injection in self._injections.values())

    def read(self, text: str) -> dict[str, Any]:
        """Parse and validate a model's arguments, and fill in the defaults."""
        given = read_object(text)
        for name in self._hidden:
            given.pop(name, None)
        if self._model is None:
            return given
        values = self._validate(self._model, given)
        if _MANY_DIGITS.search(text):
            exact = _restore_digits(
                given, json.loads(text, parse_float=Decimal), values.model_dump(by_alias=True, warnings=False)
            )
            values = values if exact == given else self._validate(self._model, exact)
        named = {str(field.alias): getattr(values, key) for key, field in self._model.__pydantic_fields__.items()}
        return {**(values.model_extra or {}), **named}

    def bind(
        self, arguments: Mapping[str, Any], find_run: Callable[[], RunContext[Any, Any]], context: ContextVariables
    ) -> tuple[list[Any], dict[str, Any]]:
        keywords = dict(arguments)
        for name, injection in self._injections.items():
            run = find_run()
            if injection.supply is not Supply.DEPS or run.deps is not None:  # without deps, the default holds
                keywords[name] = injection.value(run, context)
        return [keywords.pop(one.name, one.default) for one in self._leading], keywords

    def _validate(self, model: type[BaseModel], given: dict[str, Any]) -> BaseModel:
        try:
            # As JSON, since only there does a strict model take a date or an enum in the form that its schema offers.
            return model.model_validate_json(to_json(given))
        except ValidationError as error:
            faults = error.errors()
        except Exception as error:  # a validator of the user's, which met a value that it did not expect
            raise ArgumentsError(shortened(f"a check refused them ({type(error).__name__}: {error})", 2000)) from None
        mended = self._repair_arguments(given, {str(fault["loc"][0]) for fault in faults if fault["loc"]})
        if mended != given:
            return self._validate(model, mended)
        lines = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in faults[:10]]
        raise ArgumentsError(shortened("; ".join(lines), 2000))

    def _repair_arguments(self, given: dict[str, Any], refused: set[str]) -> dict[str, Any]:
        """Correct two common slips of models: a list written as JSON text, and null for a parameter to be left out."""
        mended = dict(given)
        for name in refused & given.keys() & self._parameters.keys():
            value = given[name]
            if value is None and name in self._default_to_none:
                del mended[name]
            elif isinstance(value, str) and value.lstrip().startswith(("[", "{")):
                with suppress(ValueError, RecursionError):
                    mended[name] = json.loads(value, parse_constant=_refuse_constant)
        return mended

    def _without_hidden(self, schema: Mapping[str, Any]) -> dict[str, Any]:
        shown = dict(schema)
        if "properties" in shown:
            shown["properties"] = {key: one for key, one in shown["properties"].items() if key not in self._hidden}
        if "required" in shown:
            shown["required"] = [key for key in shown["required"] if key not in self._hidden]
        return shown

    def _build_model(self) -> type[BaseModel]:
        documented = _documented_parameters(self._function)
        # Fields go by alias, since a parameter may be called `json`, `model_config` or `_id`.
        fields: dict[str, Any] = {
            f"field_{position}": self._field(one, documented.get(one.name))
            for position, one in enumerate(self._parameters.values())
            if one.name not in self._hidden and one.kind not in (_Parameter.VAR_KEYWORD, _Parameter.VAR_POSITIONAL)
        }
        config = ConfigDict(extra="allow" if self._takes_any else "forbid", allow_inf_nan=False)
        try:
            return create_model("Arguments", __config__=config, **fields)
        except PydanticUserError as error:
            raise self._unfit(error) from None

    def _build_schema(self, model: type[BaseModel]) -> dict[str, Any]:
        try:
            schema = model.model_json_schema(schema_generator=_Untitled)
        except PydanticUserError as error:
            raise self._unfit(error) from None
        return {key: value for key, value in schema.items() if key not in ("title", "additionalProperties")}

    def _field(self, parameter: _Parameter, documented: str | None) -> tuple[Any, Any]:
        kind = self._annotation(parameter)
        default = parameter.default
        notes = get_args(kind)[1:] if get_origin(kind) is Annotated else ()
        options: dict[str, Any] = {"alias": parameter.name}
        if description := next((note for note in notes if isinstance(note, str)), None):
            options["description"] = description
        if parameter.annotation is _Parameter.empty:
            options["json_schema_extra"] = {"type": _JSON_TYPES.get(type(default), "string")}
        if isinstance(default, FieldInfo):
            kind = Annotated[kind, default]
            notes = (*notes, default)
            default = _Parameter.empty
        if documented and not description and not any(getattr(note, "description", None) for note in notes):
            options["description"] = documented
        if default is not _Parameter.empty:
            options["default"] = default
        return kind, Field(**options)

    def _annotation(self, parameter: _Parameter) -> Any:
        """Resolve one parameter's type.

        Each is resolved separately, so that the type of `deps` need not be importable.
        """
        if parameter.annotation is _Parameter.empty:
            return Any
        try:
            return resolved_type(self._function, parameter.annotation)
        except NameError as error:
            raise DefinitionError(
                f"The type of {parameter.name!r} in the tool {self._name!r} cannot be found: {error}. "
                "Define or import it at the top of the module."
            ) from None

    def _unfit(self, error: PydanticUserError) -> DefinitionError:
        return DefinitionError(
            f"The tool {self._name!r} has a parameter that a model cannot write as JSON "
            f"({error.message.split('. ')[0]}). Pass live objects through a parameter called deps."
        )


def read_object(text: str) -> dict[str, Any]:
    try:
        value = _decode_json(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise ArgumentsError(f"they are not valid JSON ({error})") from None
    if not isinstance(value, dict):
        raise ArgumentsError(f"they must be a JSON object, not {shortened(text, 80)}")
    return value


def _restore_digits(given: Any, exact: Any, validated: Any) -> Any:
    """Put a number's digits, as text, wherever it has become a `Decimal`. Pydantic reads a JSON number as a float."""
    if isinstance(validated, Decimal) and isinstance(exact, Decimal):
        return str(exact)
    if isinstance(given, dict) and isinstance(validated, dict):
        return {key: _restore_digits(one, exact[key], validated.get(key)) for key, one in given.items()}
    if isinstance(given, list) and isinstance(validated, list | tuple) and len(given) == len(validated):
        return list(map(_restore_digits, given, exact, validated))
    return given


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")  # NaN would pass every `amount > limit` gate


_decode_json = json.JSONDecoder(parse_constant=_refuse_constant).decode


def summary_of(function: Callable[..., Any]) -> str:
    """Return a function's docstring without its list of parameters, which goes into the schema."""
    text = _docstring(function)
    if not _documented_parameters(function):
        return text
    return re.sub(r"\n{3,}", "\n\n", _PARAMETER_LIST.sub("", f"{text}\n")).strip()


def _docstring(function: Callable[..., Any]) -> str:
    return inspect.getdoc(getattr(function, "func", function)) or ""


def _documented_parameters(function: Callable[..., Any]) -> dict[str, str]:
    text = _docstring(function)
    if "\n" not in text and ":param" not in text:
        return {}
    from docstring_parser import parse

    return {one.arg_name: one.description for one in parse(f"\n{text}").params if one.description}


def _bound_keywords(function: object) -> Iterator[str]:
    """Yield the keywords that the program has fixed with `functools.partial`, through any number of wrappers."""
    while function is not None:
        if isinstance(function, partial):
            yield from function.keywords
            function = function.func
        else:
            function = getattr(function, "__wrapped__", None)
