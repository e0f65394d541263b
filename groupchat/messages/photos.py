"""Prepares a camera's photo for a model: upright, no larger than a model reads, and without its place and time."""

from __future__ import annotations

from io import BytesIO

from PIL import Image, ImageOps

LONGEST_SIDE = 2048  # providers shrink anything larger themselves
MOST_PIXELS = 64_000_000  # as decoded, which for a JPEG is at a fraction of its size
_METADATA = frozenset({"exif", "xmp", "XML:com.adobe.xmp", "Raw profile type exif", "comment", "photoshop"})
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF")
_DAMAGE = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)


def prepare_photo(data: bytes) -> bytes:
    """Return the image in its own format. One that needs no change, such as a screenshot, keeps its bytes.

    Raise `ValueError`, with the end of a sentence about the file, if it needs a change and cannot be decoded.
    """
    try:
        image = Image.open(BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError:
        raise ValueError("has too many pixels. Make it smaller") from None
    except _DAMAGE:
        return data  # a provider may still know what to do with it
    with image:
        is_jpeg = image.format in ("JPEG", "MPO")
        is_large_photo = is_jpeg and max(image.size) > LONGEST_SIDE
        if image.format == "GIF" or not (is_large_photo or _METADATA.intersection(image.info)):
            return data
        _decode(image)
        upright = ImageOps.exif_transpose(image)
        upright.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        upright.info = {key: value for key, value in upright.info.items() if key == "transparency"}
        written = BytesIO()
        colours = image.info.get("icc_profile")
        upright.save(written, "JPEG" if is_jpeg else image.format, quality=88, icc_profile=colours)
        return written.getvalue()


def check_image(data: bytes) -> None:
    """Raise `ValueError`, as `prepare_photo` does, unless the whole image can be decoded."""
    try:
        image = Image.open(BytesIO(data), formats=_FORMATS)
    except _DAMAGE:
        raise ValueError("is a damaged image. Save it again") from None
    with image:
        _decode(image)


def _decode(image: Image.Image) -> None:
    scale = min(1, LONGEST_SIDE / max(image.size))
    image.draft(None, (max(1, round(image.width * scale)), max(1, round(image.height * scale))))
    if image.width * image.height > MOST_PIXELS:
        raise ValueError("has too many pixels. Make it smaller")
    try:
        image.load()
    except _DAMAGE:
        raise ValueError("is a damaged image. Save it again") from None
