"""Server-sent events, read from bytes that are split anywhere."""

from __future__ import annotations


class EventReader:
    """Gives the data of each event. Names, ids and comments are of no use in a chat stream."""

    def __init__(self) -> None:
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._after_return = False

    def feed(self, received: bytes) -> list[bytes]:
        """Take some bytes, and return the data of the events that they complete."""
        if not received:
            return []
        split_line_end = self._after_return and received.startswith(b"\n")
        self._after_return = received.endswith(b"\r")
        events: list[bytes] = []
        for piece in received[split_line_end:].splitlines(keepends=True):
            self._line.append(piece)
            if not piece.endswith((b"\n", b"\r")):
                break
            line = b"".join(self._line).rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf")
            self._line.clear()
            if line.startswith(b"data:"):
                self._data.append(line[5:].removeprefix(b" "))
            elif line.startswith(b"error:"):  # llama.cpp's field for a failure in mid-stream
                self._data.append(b'{"error":' + line[6:] + b"}")
            elif not line and self._data:
                events.append(b"\n".join(self._data))
                self._data.clear()
        return events

    def close(self) -> list[bytes]:
        """Return the last event, if no blank line followed it."""
        return self.feed(b"\n\n\n")
