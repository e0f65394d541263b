"""Calling a store from async code."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 32


def run_read(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
    """Call something that only reads a store. It never queues behind writes that wait for a lock."""
    return asyncio.get_running_loop().run_in_executor(_pool("read"), partial(function, *args, **kwargs))


def run_write(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
    """Call something that may wait for a store's lock. The loop's own threads stay free, as for looking up hosts."""
    return asyncio.get_running_loop().run_in_executor(_pool("write"), partial(function, *args, **kwargs))


@cache
def _pool(use: str) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_THREADS, thread_name_prefix=f"groupchat-store-{use}")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
