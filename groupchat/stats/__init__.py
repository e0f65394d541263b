"""Figures across the chats of a store, and their reports."""
