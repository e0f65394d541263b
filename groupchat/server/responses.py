"""What every route's answer has in common: its headers, and the status of each kind of refusal."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from functools import partial

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from groupchat.errors import ChatBusyError, InboxFullError, StoreError
from groupchat.server.options import RefusedError
from groupchat.stores import UnknownChatError

Handler = Callable[[Request], Awaitable[Response]]
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": (
        "default-src 'self'; img-src data: blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
}


def route(path: str, handle: Handler, *methods: str) -> Route:
    return Route(path, partial(_answer, handle), methods=list(methods or ["GET"]))


async def _answer(handle: Handler, request: Request) -> Response:
    try:
        response = await handle(request)
    except ClientDisconnect:
        return Response(status_code=400)
    except RefusedError as refused:
        response = _refusal(refused.status, str(refused))
    except UnknownChatError:  # deleted since it was looked up
        response = _refusal(404, "You have no such thread.")
    except ChatBusyError:
        response = _refusal(409, "This thread has a run under way.")
    except InboxFullError:
        response = _refusal(429, "Too many messages are waiting in this thread. Try again when they have been read.")
    except StoreError as error:
        logging.getLogger("groupchat").error("%s", error)
        response = _refusal(503, "The store of chats cannot be used just now. Try again shortly.")
    for name, value in _HEADERS.items():
        if name == "Cache-Control" or name not in response.headers:
            response.headers[name] = value
    return response


def _refusal(status: int, message: str) -> Response:
    # A client that must wait should not keep one of our descriptors meanwhile.
    headers = {"Retry-After": "10", "Connection": "close"} if status in (429, 503) else {}
    return JSONResponse({"error": message}, status, headers)
