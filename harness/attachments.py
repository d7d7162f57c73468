"""An image or a PDF, for a task or as a tool's result."""

import base64
import hashlib
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path

from harness.errors import UsageError
from harness.files import read_at_most
from harness_telemetry.messages import Attachment
from harness_telemetry.redaction import sentence

LARGEST_FILE = 20_000_000  # bytes
MOST_FILES = 100  # in one task or result
LARGEST_TOTAL = 50_000_000
MOST_PIXELS = 180_000_000  # a small file can unpack to more than any reader can hold

# Providers scale a large image down, and read a page as text and as a picture.
PIXELS_A_TOKEN, FEWEST_TOKENS, MOST_TOKENS = 750, 85, 1600
PAGE_TOKENS = 2000

PDF = "application/pdf"
IMAGES = {
    rb"\x89PNG\r\n\x1a\n....IHDR": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF....WEBP": "image/webp",
}
_BEGINNINGS = (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF")


class File:
    """A PNG, JPEG, GIF, WebP or PDF, from a path or from bytes. It is read and checked at once."""

    def __init__(self, source: str | os.PathLike[str] | bytes, name: str | None = None) -> None:
        if not isinstance(source, str | os.PathLike | bytes):
            raise UsageError(f"A file is given as a path or as bytes, not as {type(source).__name__}.")
        data, called = (source, name) if isinstance(source, bytes) else (_read(Path(source)), name or Path(source).name)
        if len(data) > LARGEST_FILE:
            raise UsageError(f"{called or 'The file'} is larger than {LARGEST_FILE // 10**6} MB.")
        media_type, tokens = _examine(data, called or "The file")
        called = sentence(called or f"file.{media_type.partition('/')[2]}", 200)
        self.attachment = Attachment(hashlib.sha256(data).hexdigest()[:24], media_type, called, tokens)
        self.data = data

    @classmethod
    def recorded(cls, attachment: Attachment) -> "File":
        """Without its data, for a replay."""
        file = cls.__new__(cls)
        file.attachment, file.data = attachment, b""
        return file

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()

    def __str__(self) -> str:
        return f"[file {self.attachment.name}]"


Files = Iterable[str | os.PathLike[str] | bytes | File]


def files_of(given: Files | None) -> tuple[File, ...]:
    """One may stand without a list around it."""
    files: list[File] = []
    for each in [given] if isinstance(given, str | os.PathLike | bytes | File) else given or ():
        files.append(each if isinstance(each, File) else File(each))
        require_few(files)
    return tuple(files)


def require_few(files: list[File]) -> None:
    if len(files) > MOST_FILES or sum(len(each.data) for each in files) > LARGEST_TOTAL:
        raise UsageError(f"One message can have at most {MOST_FILES} files, of {LARGEST_TOTAL // 10**6} MB in all.")


def may_be_file(data: bytes) -> bool:
    return data.startswith(_BEGINNINGS)


def _read(path: Path) -> bytes:
    try:
        with path.expanduser().open("rb") as file:
            return read_at_most(file, LARGEST_FILE + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"{sentence(str(path))} cannot be read: {getattr(error, 'strerror', error)}.") from None


def _examine(data: bytes, name: str) -> tuple[str, int]:
    """The media type, and about how many tokens a model will count."""
    if data.startswith(b"%PDF-"):
        from pypdf import PdfReader

        try:
            return PDF, PAGE_TOKENS * max(len(PdfReader(io.BytesIO(data)).pages), 1)
        except Exception as error:  # pypdf raises many kinds on a damaged file
            raise UsageError(f"{name} is a damaged or encrypted PDF: {error}.") from None
    import imagesize

    media_type = next((kind for beginning, kind in IMAGES.items() if re.match(beginning, data, re.DOTALL)), None)
    if not media_type:
        raise UsageError(f"{name} is no PNG, JPEG, GIF, WebP or PDF. Put text in the task itself.")
    width, height = imagesize.get(io.BytesIO(data), exif_rotation=False)
    if width <= 0 or height <= 0:
        raise UsageError(f"{name} is a damaged image: its size cannot be read.")
    if width * height > MOST_PIXELS:
        raise UsageError(f"{name} has too many pixels.")
    return media_type, min(max(width * height // PIXELS_A_TOKEN, FEWEST_TOKENS), MOST_TOKENS)
