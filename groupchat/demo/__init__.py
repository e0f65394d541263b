"""The bike rental desk behind `groupchat demo`."""

from groupchat.demo.desk import SUGGESTIONS, build_pattern

__all__ = ["SUGGESTIONS", "build_pattern"]
