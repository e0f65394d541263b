"""Guided steering: a small model chooses each action under a schema, and only then writes."""
