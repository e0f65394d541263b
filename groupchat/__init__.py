"""LLM agents that share one conversation and hand it to each other."""

import lazy_loader as _lazy_loader

__version__ = "0.3.0"

# `__init__.pyi` lists the public names. Each is imported on first use, so that a program loads only what it uses.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
