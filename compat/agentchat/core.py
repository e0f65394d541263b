"""The small parts of `autogen_core`: cancellation, images, and the marker classes of components."""

from __future__ import annotations

import asyncio
import base64
import io
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

from pydantic_core import core_schema

from groupchat.runtime import threads

T = TypeVar("T")
Emit: TypeAlias = Callable[[Any], Awaitable[None]]

EVENT_LOGGER_NAME = "autogen_core.events"
ROOT_LOGGER_NAME = "autogen_core"
TRACE_LOGGER_NAME = "autogen_core.trace"

_MEDIA_TYPES = {b"\xff\xd8": "image/jpeg", b"GI": "image/gif", b"RI": "image/webp"}


class CancellationToken:
    """Cancels the runs and futures that it was given to."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[], object]] | None = []  # None once it is cancelled

    def cancel(self) -> None:
        with self._lock:
            due, self._callbacks = self._callbacks, None
        for callback in due or ():
            callback()

    def is_cancelled(self) -> bool:
        return self._callbacks is None

    def add_callback(self, callback: Callable[[], object]) -> None:
        with self._lock:
            if self._callbacks is not None:
                self._callbacks.append(callback)
                return
        callback()

    def link_future(self, future: asyncio.Future[T]) -> asyncio.Future[T]:
        def cancel() -> None:
            if threads.running_loop() is future.get_loop():
                future.cancel()
            elif not future.done():
                future.get_loop().call_soon_threadsafe(future.cancel)

        self.add_callback(cancel)
        return future


async def stream_from(
    work: Callable[[Emit], Coroutine[Any, Any, Any]], token: CancellationToken | None
) -> AsyncGenerator[Any]:
    """Run `work(emit)` in a task. Yield what it emits, and last what it returns. Closing the stream cancels it."""
    items: asyncio.Queue[Any] = asyncio.Queue()

    async def emit(item: object) -> None:
        items.put_nowait(item)
        await asyncio.sleep(0)  # a model that answers at once would otherwise starve the reader

    task = asyncio.create_task(work(emit))
    task.add_done_callback(items.put_nowait)
    if token:
        token.link_future(task)
    try:
        while (item := await items.get()) is not task:
            yield item
    finally:
        if task.cancel():
            with suppress(asyncio.CancelledError, Exception):
                await task
    yield task.result()


async def last_of(stream: AsyncGenerator[Any]) -> Any:
    last = None
    async for item in stream:
        last = item
    return last


async def call(function: Callable[..., Any], *args: Any) -> Any:
    """Call a program's function, sync or async, on the event loop's own thread, as the original does."""
    value = function(*args)
    return await value if isinstance(value, Awaitable) else value


class Image:
    """A picture in a message. Only `image` and pictures made from Pillow's need that library."""

    def __init__(self, image: Any) -> None:
        if not isinstance(image, bytes):
            encoded = io.BytesIO()
            image.convert("RGB").save(encoded, format="PNG")
            image = encoded.getvalue()
        self._data: bytes = image

    @classmethod
    def from_pil(cls, pil_image: Any) -> Self:
        return cls(pil_image)

    @classmethod
    def from_base64(cls, base64_str: str) -> Self:
        return cls(base64.b64decode(base64_str))

    @classmethod
    def from_uri(cls, uri: str) -> Self:
        if not uri.startswith("data:image/"):
            raise ValueError("Image.from_uri takes a data: URI of an image, in base64.")
        return cls.from_base64(uri.partition(",")[2])

    @classmethod
    def from_file(cls, file_path: str | os.PathLike[str]) -> Self:
        data = Path(file_path).read_bytes()
        is_sendable = data[:2] in _MEDIA_TYPES or data.startswith(b"\x89PNG")
        return cls(data if is_sendable else cls(data).image)

    @property
    def image(self) -> Any:
        from PIL import Image as Pillow

        return Pillow.open(io.BytesIO(self._data))

    @property
    def data_uri(self) -> str:
        return f"data:{_MEDIA_TYPES.get(self._data[:2], 'image/png')};base64,{self.to_base64()}"

    def to_base64(self) -> str:
        return base64.b64encode(self._data).decode()

    def to_openai_format(self, detail: str = "auto") -> dict[str, Any]:
        return {"type": "image_url", "image_url": {"url": self.data_uri, "detail": detail}}

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> core_schema.CoreSchema:
        def read(value: object) -> Image:
            match value:
                case Image():
                    return value
                case {"data": str(data)} if len(value) == 1:  # type: ignore[arg-type]
                    return cls.from_base64(data)
            raise ValueError("An image is an Image, or {'data': its base64}.")

        def write(value: object) -> object:
            return {"data": value.to_base64()} if isinstance(value, Image) else value

        writer = core_schema.plain_serializer_function_ser_schema(write)
        return core_schema.no_info_plain_validator_function(read, serialization=writer)
