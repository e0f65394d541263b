"""Keeping all the model calls of a process within a provider's quota."""
