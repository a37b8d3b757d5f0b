"""The images that a user names, as addresses that a model can be sent."""

import mimetypes
from base64 import b64encode
from os import PathLike
from pathlib import Path
from typing import Any

from moot.errors import InputError
from moot.records import MAX_ATTACHED_BYTES

ADDRESSES = ("http://", "https://", "data:")
KINDS = {".webp": "image/webp"}  # Python 3.11 does not know it.


def image_urls(images: Any, folder: Path = Path()) -> list[str]:
    """A file becomes a data URL. A web address is passed on, and Moot never fetches it."""
    images = [images] if isinstance(images, str | PathLike) else images or ()
    urls, room = [], MAX_ATTACHED_BYTES
    for image in images:
        if not isinstance(image, str | PathLike):
            raise InputError(f"An image is a path, a URL or a data URL, not {image!r:.60}.")
        if isinstance(image, str) and image[:8].lower().startswith(ADDRESSES):
            urls.append(image)
            continue
        kind, content = _read(folder / Path(image).expanduser(), room)
        urls.append(f"data:{kind};base64,{b64encode(content).decode()}")
        room -= len(content)
    return urls


def _read(path: Path, room: int) -> tuple[str, bytes]:
    kind = KINDS.get(path.suffix.lower()) or mimetypes.guess_type(path)[0] or ""
    if not kind.startswith("image/") and kind != "application/pdf":
        raise InputError(
            f"{path!s:.200} is not named as an image or a PDF is. Give a .png, .jpg, .gif, .webp "
            "or .pdf file; a text file goes in `documents`."
        )
    try:
        with path.open("rb") as file:
            content = file.read(room + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not content:
        raise InputError(f"{path} is empty.")
    if len(content) > room:
        raise InputError(
            f"{path} takes the images past their limit of {MAX_ATTACHED_BYTES // 10**6} MB. "
            "Send fewer, or smaller ones."
        )
    return kind, content
