"""`ChatServer`: a pattern as an ASGI app."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from groupchat._util.extras import needs
from groupchat._util.generics import NeededDeps
from groupchat._util.text import require_count
from groupchat.api.options import event_functions_in
from groupchat.engine.plan import Plan
from groupchat.errors import DefinitionError
from groupchat.patterns.pattern import Pattern
from groupchat.providers.gateway import ModelGateway
from groupchat.runtime.budget import Budget
from groupchat.runtime.listeners import EventFunction
from groupchat.server.access import Gate
from groupchat.server.options import Caller, ServerLimits, raise_file_limit
from groupchat.server.roles import Roles
from groupchat.stores import StoreLike, open_store
from groupchat.stores.filters import metadata_text
from groupchat.stores.reader import enable_chat_cache

DRAIN_SECONDS = 25


class ChatServer:
    """A pattern as an ASGI app, with a web page, an AG-UI route and stored threads.

    Run it with any ASGI server, or mount it in a Starlette or FastAPI app that has `lifespan=server.lifespan`. With
    neither `token` nor `authenticate`, it serves this machine only.

    Args:
        pattern: The chat that each thread runs.
        store: Where the threads are kept: the path of a SQLite file, a postgresql:// URL, or a `Store`.
        token: A bearer token that lets its holders in, all as one user.
        authenticate: `function(request)`, sync or async. It returns a `Caller`, or None to refuse.
        public_context: The context variables that clients are shown.
        debug: Show every caller the reasons for routing, the whole context and the cost.
        allowed_hosts: The only values of the Host header that are served.
        allowed_origins: Other sites whose pages may call it.
        limits: How much it takes.
        title: What the page is called.
        max_rounds: The most rounds of one run.
        deps: What tools get as `run.deps`, unless the `Caller` has its own.
        budget: The most that one thread may spend.
        on_tool_error: `function(error, call)`, which gives the text that the model is told.
        temporal: The address of a Temporal server. Workers then run the chats.
        queue: The Temporal task queue of this pattern's workers.
        namespace: Their Temporal namespace.
        a2a: Also serve the pattern as an A2A agent, to the same callers.
        suggestions: Messages that the page offers in a new chat.
        deps_for: `function(owner)`, sync or async, which gives the `deps` of a run whose `Caller` has none. That
            includes the runs that no request starts.
        wake_seconds: How often it looks for threads with a result, a timer or anything else that is due. With None,
            it looks only when `wake` is called.
        on_event: A function, or a list of them, that gets the `events` of every run, also those that customers are
            not shown. It must not block. With `temporal`, it gets those that `WorkerClient.follow` gives.
        metadata: JSON data that each new thread is stored with, or `function(caller)`, sync or async, which gives it.

    Raises:
        DefinitionError: The pattern or an option has a mistake.
        MissingExtraError: The `server` extra is not installed, or one that an option needs.
        StoreError: The store cannot be opened.
    """

    def __init__(
        self,
        pattern: Pattern[NeededDeps],
        *,
        store: StoreLike = "chats.db",
        token: str | None = None,
        authenticate: Callable[[Any], Any] | None = None,
        public_context: Collection[str] = (),
        debug: bool = False,
        allowed_hosts: Collection[str] | None = None,
        allowed_origins: Collection[str] = (),
        limits: ServerLimits | None = None,
        title: str = "Chat",
        max_rounds: int = 40,
        deps: NeededDeps | None = None,
        budget: Budget | None = None,
        on_tool_error: Callable[..., Any] | None = None,
        temporal: str | None = None,
        queue: str = "groupchat",
        namespace: str = "default",
        a2a: bool = False,
        suggestions: Sequence[str] = (),
        deps_for: Callable[[str], Any] | None = None,
        wake_seconds: float | None = 1,
        on_event: EventFunction | Sequence[EventFunction] | None = None,
        metadata: Mapping[str, Any] | Callable[[Caller], Any] | None = None,
    ) -> None:
        with needs("server"):
            from starlette.applications import Starlette
            from starlette.middleware.cors import CORSMiddleware

            from groupchat.server.backends import InProcess, OnWorkers
            from groupchat.server.page_files import page_routes
            from groupchat.server.routes import Routes
            from groupchat.server.service import Service
            from groupchat.server.waker import Waker
        require_count(max_rounds, "max_rounds")
        if isinstance(public_context, str):
            raise DefinitionError("public_context= is a list of the context's keys.")
        if isinstance(suggestions, str) or not all(isinstance(one, str) and one.strip() for one in suggestions):
            raise DefinitionError("suggestions= is a list of messages, as text, that the page offers in a new chat.")
        if wake_seconds is not None and not (type(wake_seconds) in (int, float) and wake_seconds > 0):
            raise DefinitionError(f"wake_seconds= is seconds above 0, or None, not {wake_seconds!r}.")
        if deps_for is not None and (deps is not None or not callable(deps_for)):
            raise DefinitionError("deps_for= is a function of a thread's owner, and takes the place of deps=.")
        if temporal and (deps is not None or deps_for or budget or on_tool_error):
            raise DefinitionError("With temporal=, the workers run the chats. Give deps and budgets to them.")
        listeners = event_functions_in(on_event)
        if not callable(metadata):
            metadata_text(metadata)
        plan = Plan(pattern, bool(temporal or authenticate or deps_for) or deps is not None)
        limits = limits or ServerLimits()
        limits = replace(limits, concurrent_runs=raise_file_limit(limits.concurrent_runs))
        gate = Gate(token, authenticate, allowed_hosts, allowed_origins, debug, limits.requests_per_minute)
        opened = open_store(store)
        enable_chat_cache(opened)
        backend: InProcess | OnWorkers
        if temporal:
            backend = OnWorkers(
                opened, temporal, listeners, queue=queue, namespace=namespace, guardrails=pattern.guardrails
            )
        else:
            backend = InProcess(
                pattern,
                opened,
                {"deps": deps, "budget": budget, "on_tool_error": on_tool_error, "on_event": listeners},
                deps_for,
            )
        self._models = [] if temporal else list(plan.unchecked.values())
        roles = Roles(plan, tells_callers_apart=authenticate is not None, has_no_customers=not (token or authenticate))
        self._service = Service(pattern, roles, opened, backend, limits, max_rounds, metadata)
        self._waker = Waker(self._service, wake_seconds)
        about = {"title": title, "suggestions": list(suggestions)}
        routes = Routes(self._service, gate, public_context, about).routes() + page_routes(gate)
        self._a2a = None
        if a2a:
            with needs("a2a"):
                from groupchat.server.a2a.routes import A2ARoutes
            self._a2a = A2ARoutes(self._service, gate, title, has_token=token is not None)
            routes += self._a2a.routes()
        self._app: Any = Starlette(routes=routes, lifespan=self.lifespan)
        if allowed_origins:
            self._app = CORSMiddleware(self._app, list(allowed_origins), ["*"], ["*"], allow_credentials=True)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        self._waker.start()  # a mounted app is not told of the start, unless its host uses `lifespan`
        await self._app(scope, receive, send)

    async def wake(self) -> None:
        """Start a run for each thread that has something due. The server does this by itself, every `wake_seconds`."""
        await self._waker.wake()

    async def drain(self, seconds: float = DRAIN_SECONDS) -> None:
        """Take no new run, and wait for those under way.

        Args:
            seconds: How long to wait. A run that takes longer is stopped, and can be resumed.
        """
        self._service.is_draining = True
        if self._service.background_tasks:
            await asyncio.wait(self._service.background_tasks)
        if tasks := [run.task for run in self._service.runs.values() if run]:
            for late in (await asyncio.wait(tasks, timeout=seconds))[1]:
                late.cancel()
            await asyncio.wait(tasks)
        if self._a2a:
            await self._a2a.aclose()

    async def _check_models(self) -> None:
        for config, owner in self._models:
            await ModelGateway().check(config, owner)

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """Check the models and begin to wake threads, and `drain` at the end. Pass it as a host app's `lifespan=`.

        Args:
            app: The host app, which is not used.
        """
        await self._check_models()
        self._waker.start()
        try:
            yield
        finally:
            await self.drain()
