"""Files as phones and office programs write them."""

from base64 import b64encode
from datetime import datetime
from io import BytesIO

from PIL import Image


def written(save, *arguments, **options):
    file = BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def picture(size=(8, 8)):
    return written(Image.new("RGB", size, "teal").save, "PNG")


def phone_photo(size=(4000, 3000)):
    """It lies on its side, and says where it was taken."""
    exif = Image.Exif()
    exif[0x0112] = 6
    exif.get_ifd(0x8825).update({1: "N", 2: (52.0, 31.0, 0.0)})
    return written(Image.new("RGB", size, "silver").save, "JPEG", exif=exif, comment="At home")


def word_file(text="The door is dented."):
    from docx import Document

    document = Document()
    document.add_heading("Report")
    document.add_paragraph(text)
    for cell, value in zip(document.add_table(1, 2).rows[0].cells, ("Door", "840"), strict=True):
        cell.text = value
    return written(document.save)


def excel_file():
    from openpyxl import Workbook

    book = Workbook()
    book.active.title = "Costs"
    book.active.append(["Door, left", 0.1 + 0.2, datetime(2026, 3, 4)])
    return written(book.save)


def part(data, name):
    source = {"type": "data", "value": b64encode(data).decode(), "mimeType": "application/octet-stream"}
    return {"type": "document", "source": source, "metadata": {"filename": name}}
