"""`Cache`: turns on the cache of replies for the chats that are given it, or that start inside its `with` block."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, Self

from compat.ag2.missing import explains_missing
from compat.notices import warn_once

_entered: ContextVar[tuple[Cache, ...]] = ContextVar("entered_caches", default=())


@explains_missing
class Cache:
    def __init__(self, config: Mapping[str, Any]) -> None:
        if config.get("redis_url") or config.get("cosmos_db_config"):
            warn_once("A Cache is kept on disk, under .cache, and not in Redis or Cosmos DB. See MIGRATION.md.")
        self.config = {
            "cache_seed": config.get("cache_seed", 42),
            "cache_path_root": os.fspath(config.get("cache_path_root") or ".cache"),
        }

    @staticmethod
    def disk(cache_seed: str | int = 42, cache_path_root: str | os.PathLike[str] = ".cache") -> Cache:
        return Cache({"cache_seed": cache_seed, "cache_path_root": cache_path_root})

    @staticmethod
    def redis(cache_seed: str | int = 42, redis_url: str | None = None) -> Cache:
        return Cache({"cache_seed": cache_seed, "redis_url": True})

    @staticmethod
    def cosmos_db(
        connection_string: Any = None, container_id: Any = None, cache_seed: str | int = 42, client: Any = None
    ) -> Cache:
        return Cache({"cache_seed": cache_seed, "cosmos_db_config": True})

    @classmethod
    def get_current_cache(cls, cache: Cache | None = None) -> Cache | None:
        return cache or next(reversed(_entered.get()), None)

    def close(self) -> None:
        """Do nothing, since no file is kept open."""

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *error: object) -> None:
        _entered.set(_entered.get()[:-1])
