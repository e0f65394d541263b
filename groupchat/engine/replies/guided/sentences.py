"""Rough readings of a message that rest on punctuation and letters alone, and so hold in most languages."""

from __future__ import annotations

import re

STEM_LENGTH = 4  # enough for "cancel" to meet "cancelled"


def split_sentences(text: str) -> list[str]:
    return [sentence for sentence in re.split(r"(?<=[.!?؟])\s+|(?<=[。！？])|\n+", text.strip()) if sentence]


def is_question(sentence: str) -> bool:
    return sentence.endswith(("?", "؟", "？"))


def word_stems(text: str) -> set[str]:
    """Return the first letters of each word of three letters or more."""
    return {word[:STEM_LENGTH] for word in re.findall(r"[^\W\d_]{3,}", text.casefold())}
