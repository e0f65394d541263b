"""Checks on what a model writes: where its values come from, and what may be streamed."""
