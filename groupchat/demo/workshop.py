"""The repair workshop, which stands for any outside system that answers later."""

from __future__ import annotations

import threading
from contextlib import suppress
from datetime import timedelta
from io import BytesIO

from groupchat import Attachment, Deferred, RunContext, StoreError, deliver_result, post_message, with_files
from groupchat.demo.shop import Number, Shop
from groupchat.messages.message import MessageDict
from groupchat.stores import StoreLike

REMINDER = "reminder"
QUOTE_SECONDS = 4
FOLLOW_UP = timedelta(seconds=20)
_PRICE = 45


class Workshop:
    def __init__(self, shop: Shop, store: StoreLike | None) -> None:
        self._shop = shop
        self._store = store

    def report_damage(self, reservation_id: Number, description: str, run: RunContext) -> Deferred | MessageDict:
        """Send the workshop the customer's latest photo of a damaged bike, and ask for a repair quote."""
        booking = self._shop.describe(reservation_id)
        sent = [file for file in run.files if file.media_type.startswith("image/") and file.is_stored and not file.tool]
        photo = Attachment(sent[-1].read(), sent[-1].name) if sent else Attachment(_sample_photo(), "sample-damage.png")
        what = " ".join(description.split())
        text = (
            f"The workshop has seen {photo.name} ({what}), and quotes ${_PRICE} for the repair.\nIt is for {booking}."
        )
        quote = with_files(text, photo)
        if self._store is None:  # a result can come later only to a stored chat
            return quote
        answering = threading.Timer(QUOTE_SECONDS, self._answer, [self._store, run.chat_id, run.idempotency_key, quote])
        answering.daemon = True
        answering.start()
        news = "The workshop has the photo, and will quote in a few seconds. You can go on meanwhile."
        return Deferred(run.idempotency_key, timeout=timedelta(minutes=2), message=news)

    def _answer(self, store: StoreLike, chat_id: str, key: str, quote: MessageDict) -> None:
        nudge = "The customer has not written since the quote. Ask once whether they have seen it."
        with suppress(StoreError):  # the demo has ended, or the chat was deleted
            post_message(store, chat_id, nudge, speaker=REMINDER, audience="staff", after=FOLLOW_UP, unless_reply=True)
            deliver_result(store, chat_id, key, quote)


def _sample_photo() -> bytes:
    """Draw a wheel whose rim is bent."""
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (960, 720), "#dfe6ec")
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 640, 960, 720), "#9aa5ae")
    for end in ((480, 110), (480, 630), (220, 370), (296, 186), (296, 554), (664, 554), (740, 370), (600, 250)):
        pen.line(((480, 370), end), "#7b8794", 5)
    pen.arc((200, 90, 760, 650), -20, 290, "#1f2937", 28)
    pen.line(((570, 120), (600, 250), (730, 280)), "#1f2937", 28, joint="curve")
    pen.ellipse((455, 345, 505, 395), "#1f2937")
    pen.ellipse((510, 90, 790, 350), outline="#dc2626", width=8)
    written = BytesIO()
    image.reduce(2).save(written, "PNG")
    return written.getvalue()
