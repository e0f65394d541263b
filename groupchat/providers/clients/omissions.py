"""Leaves out of a request the attachment or the earlier message that makes a provider refuse it.

The problem. Every request holds the whole history. So one image that is too large, one link that has expired or one
message that a content filter refuses would make every later request of that chat fail too.

The invariant. The log is never changed, and a note stands in the request for whatever is left out. A refusal seldom
says which part it means, so a few guesses are tried, the smallest first. A guess is remembered only once the provider
has answered it, and only for conversations that are the same up to that part. The text of the newest message is never
left out: if the filter refuses that, the call fails, and the user learns of it.

An example. The filter refuses the second message, and the call fails. The user writes a third, which is refused too,
since the second is still there. The second was never answered, so it is the suspect. The request is sent again with a
note in its place, and so are all later ones.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from groupchat._util.regexes import late_regex
from groupchat._util.structs import FrozenStruct
from groupchat.messages.attachments import text_in
from groupchat.models.prompt import ContentPart, Entry, EntryPart, File, Image, Prompt, Result, Text
from groupchat.providers.dialects.audience import plain_part
from groupchat.providers.dialects.failures import AttemptError

_MAX_REMEMBERED = 10_000
_MAX_SINGLE_FILES = 6
_MAX_SINGLE_MESSAGES = 2  # each wrong guess sends the filtered text once more
_BLAMES_A_FILE = late_regex(
    r"(?<![a-z])(images?|pdfs?|documents?|files?|media|pixels|downloading|download|base64)(?![a-z])", re.IGNORECASE
)
# Ollama and llama.cpp answer a damaged image with a 500. Any other 500 is the server's own trouble.
_CANNOT_DECODE = late_regex(r"(load|decode|process|identify|invalid).{0,20}image|image.{0,20}format", re.IGNORECASE)
_BLAMES_THEIR_NUMBER = late_regex(r"too (many|much)|many-image|at most \d+ image|number of images", re.IGNORECASE)
_FILTERED = late_regex(
    r"content.?(filter|policy|management|exists risk|moderation)|responsibleai|usage polic|_policy\b|policy.violation"
    r"|invalid_prompt|data.?inspection|inappropriate content|prohibited.content|flagged|sensitive content",
    re.IGNORECASE,
)
_FILE_NOTE = Text("[An image or a file is attached here, but you cannot see it: the provider refused it.]")
_MESSAGE_NOTE = "[This is left out, because the provider's content filter refused it.]"


class _Suspect(FrozenStruct, frozen=True):
    """An attachment or an unanswered message, which a refusal may be about."""

    key: int  # a hash of it and of the conversation before it
    index: int  # of its entry
    url: str | None = None  # None for a whole message

    @property
    def is_address(self) -> bool:
        return self.url is not None and not self.url.startswith("data:")


class Omissions:
    """The search, during one attempt, for what a prompt must do without. `known` outlasts it."""

    def __init__(self, prompt: Prompt, known: dict[int, None]) -> None:
        self._prompt = prompt
        self._known = known
        self._settled: Sequence[_Suspect] = ()
        if known:
            last = len(prompt.entries) - 1  # what has only just been sent gets its own try
            self._settled = [one for one in _find_suspects(prompt) if one.key in known and one.index < last]
        self._guess: Sequence[_Suspect] = ()
        self._guesses: Iterator[list[_Suspect]] | None = None
        self._is_about_files = False

    def apply(self) -> Prompt:
        """Return the prompt with a note in place of each part that is left out."""
        if not self._settled and not self._guess:
            return self._prompt
        entries = list(self._prompt.entries)
        for suspect in (*self._settled, *self._guess):
            entries[suspect.index] = _leave_out(entries[suspect.index], suspect.url)
        return replace(self._prompt, entries=entries)

    def guess_again(self, error: AttemptError) -> bool:
        """Pick what to leave out next. Return False if the refusal is not about a part, or no guess is left."""
        said = str(error)[:2000]
        is_refusal = error.status in (400, 403, 415) or (error.status == 500 and _CANNOT_DECODE.search(said))
        if error.status != 413 and (error.too_long or not is_refusal):
            return False
        is_filtered = bool(_FILTERED.search(said))
        blames_a_file = error.status == 413 or bool(_BLAMES_A_FILE.search(said))
        if not is_filtered and not blames_a_file:
            return False
        if self._guesses is None or self._is_about_files != blames_a_file:
            if self._guess:  # the complaint has changed, so that guess has mended the first one
                self._settled = [*self._settled, *self._guess]
            suspects = [one for one in _find_suspects(self._prompt) if one not in self._settled]
            self._is_about_files = blames_a_file
            self._guesses = _make_guesses(suspects, error, blames_a_file, is_filtered)
        self._guess = next(self._guesses, [])
        return bool(self._guess)

    def confirm(self) -> None:
        """Remember what the answered request left out. An address is tried again, since it may be back."""
        if not self._guess and not self._settled:
            return
        for suspect in (*self._settled, *self._guess):
            if not suspect.is_address:
                self._known[suspect.key] = None
        while len(self._known) > _MAX_REMEMBERED:
            self._known.pop(next(iter(self._known)), None)


def _make_guesses(
    suspects: list[_Suspect], error: AttemptError, blames_a_file: bool, is_filtered: bool
) -> Iterator[list[_Suspect]]:
    files = [one for one in suspects if one.url is not None]
    messages = [one for one in suspects if one.url is None]
    guesses: list[list[_Suspect]] = []
    if blames_a_file and files:
        guesses.append([one for one in files if one.is_address and str(one.url) in str(error)])
        if error.status == 413 or _BLAMES_THEIR_NUMBER.search(str(error)):
            guesses += [files[: len(files) // 2], files[: len(files) * 3 // 4]]
        else:
            guesses += [[one] for one in reversed(files[-_MAX_SINGLE_FILES:])]
        older = [one for one in files if one.index < files[-1].index]
        guesses += [[one for one in older if one.is_address], older, files[:-1], files]
    if is_filtered:
        guesses += [*([one] for one in reversed(messages[-_MAX_SINGLE_MESSAGES:])), messages]
    return (guess for at, guess in enumerate(guesses) if guess and guess not in guesses[:at])


def _find_suspects(prompt: Prompt) -> list[_Suspect]:
    """List the attachments, and the messages and results that a person has followed before the model did."""
    suspects = []
    key = 0
    entries = prompt.entries
    waiting: list[_Suspect] = []
    for index, entry in enumerate(entries):
        key = hash((key, entry.text))
        for url in _list_urls(entry):
            key = hash((key, url))
            if text_in(url) is None:  # a text file is sent as text
                suspects.append(_Suspect(key, index, url))
        if entry.role == "user" and entry.origin == "person":
            suspects += waiting
        if entry.role in ("user", "tool") and entry.origin != "filler":
            waiting = [_Suspect(hash((key, "message")), index)]
        elif entry.role == "assistant":
            waiting = []
    return suspects


def _list_urls(entry: Entry) -> list[str]:
    parts = [*entry.parts, *(one for part in entry.parts if isinstance(part, Result) for one in part.attachments)]
    return [url for part in parts if (url := _url_of(part))]


def _url_of(part: EntryPart) -> str | None:
    plain = plain_part(part) if isinstance(part, ContentPart) else part
    return plain.url if isinstance(plain, Image | File) else None


def _leave_out(entry: Entry, url: str | None) -> Entry:
    """Return the entry without the attachment at `url`, or without any content if `url` is None."""
    parts: list[EntryPart] = []
    for part in entry.parts:
        if isinstance(part, Result) and url is None:
            parts.append(replace(part, text=_MESSAGE_NOTE, attachments=()))
        elif isinstance(part, Result):
            kept = tuple(_FILE_NOTE if _url_of(one) == url else one for one in part.attachments)
            parts.append(replace(part, attachments=kept))
        elif url is not None:
            parts.append(_FILE_NOTE if _url_of(part) == url else part)
    return Entry(entry.role, tuple(parts) or (Text(_MESSAGE_NOTE),), entry.origin, entry.speaker)
