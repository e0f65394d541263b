"""Prints each chat's spans as a tree, for a look with no collector."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from groupchat._util.extras import needs
from groupchat.runtime.console import writable

with needs("otel"):
    from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider


def with_console_tree(provider: Any) -> Any:
    provider = provider or TracerProvider()
    provider.add_span_processor(_TreePrinter())
    return provider


class _TreePrinter(SpanProcessor):
    def __init__(self) -> None:
        self._children: dict[int, list[ReadableSpan]] = defaultdict(list)

    def on_end(self, span: ReadableSpan) -> None:
        if getattr(span.instrumentation_scope, "name", None) != "groupchat":
            return
        if span.parent and "groupchat.input_tokens" not in (span.attributes or {}):
            self._children[span.parent.span_id].append(span)
        else:
            print(writable("\n".join(self._lines(span, "", ""))), flush=True)

    def _lines(self, span: ReadableSpan, branch: str, margin: str) -> Iterator[str]:
        yield f"{branch}{' '.join(span.name.split())} ({', '.join(_figures(span))})"
        children = sorted(self._children.pop(span.context.span_id, []), key=lambda child: child.start_time or 0)
        for child in children:
            fork, line = ("└── ", "    ") if child is children[-1] else ("├── ", "│   ")
            yield from self._lines(child, margin + fork, margin + line)


def _figures(span: ReadableSpan) -> Iterator[str]:
    about: Any = span.attributes
    yield f"{((span.end_time or 0) - (span.start_time or 0)) / 1e9:.2f} s"
    for prefix in ("gen_ai.usage", "groupchat"):
        if f"{prefix}.input_tokens" in about:
            yield f"{about[f'{prefix}.input_tokens']} + {about[f'{prefix}.output_tokens']} tokens"
    if "groupchat.cost" in about:
        yield f"${about['groupchat.cost']:.5f}"
    if "error.type" in about:
        yield about["error.type"]
