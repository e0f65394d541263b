"""How a connection is made: through which proxy, trusting which certificates, and with which socket options."""

from __future__ import annotations

import re
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import Any, TypeAlias

from yarl import URL

from groupchat.errors import DefinitionError

Variable: TypeAlias = Callable[[str], str | None]

_KEEP_ALIVE_SECONDS = 60


def open_socket(address: tuple[Any, ...]) -> socket.socket:
    """Create a socket that sends keep-alives, since routers drop a line that is silent while a model thinks."""
    family, kind, protocol = address[:3]
    opened = socket.socket(family, kind, protocol)
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):  # the second is macOS's name for the first
        with suppress(AttributeError, OSError):
            opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), _KEEP_ALIVE_SECONDS)
    return opened


@lru_cache(maxsize=8)
def load_authorities(file: str | None, folder: str | None) -> ssl.SSLContext:
    """Return a TLS context that trusts the system's authorities, and those in `file` and `folder` or else certifi's."""
    import certifi

    context: ssl.SSLContext
    if sys.platform in ("darwin", "win32") and not (file or folder):  # OpenSSL cannot read these systems' stores
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        context = ssl.create_default_context()
    try:
        context.load_verify_locations(file if file or folder else certifi.where(), folder)
    except OSError as error:
        problem = f"no certificate can be read from {file or certifi.where()!r} ({error.strerror})."
        raise DefinitionError(f"{problem} Set SSL_CERT_FILE to a PEM file.") from None
    context.set_alpn_protocols(["http/1.1"])
    return context


def find_proxy(url: URL, variable: Variable) -> URL | None:
    """Return the proxy for a URL. aiohttp's `trust_env` would work this out on a thread for every request."""
    names = (f"{url.scheme}_proxy", f"{url.scheme}_proxy".upper(), "all_proxy", "ALL_PROXY")
    name = next((name for name in names if variable(name)), None)
    if name is None or _is_exempt(url, variable("no_proxy") or variable("NO_PROXY") or ""):
        return None
    address = variable(name) or ""
    with suppress(ValueError):
        proxy = URL(address if "://" in address else f"http://{address}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    raise DefinitionError(f"{name} is not an http:// or https:// proxy. Change it, or add {url.host} to NO_PROXY.")


def _is_exempt(url: URL, no_proxy: str) -> bool:
    """Return whether NO_PROXY names the host, its domain, or a range of addresses that holds it."""
    host = (url.host or "").lower()
    with_port = f"[{host}]:{url.port}" if ":" in host else f"{host}:{url.port}"
    for entry in filter(None, re.split(r"[,\s]+", no_proxy.lower())):
        name = entry.removeprefix(f"{url.scheme}://").lstrip("*.")
        if entry == "*" or any(f".{form}".endswith(f".{name}") for form in (host, with_port)):
            return True
        with suppress(ValueError):
            if ip_address(host) in ip_network(name.strip("[]"), strict=False):
                return True
    return False
