"""Writing files and folders so that a crash leaves the old state or the new, never a mix."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from moot.errors import InputError


def digest(value: Any) -> str:
    """A stable SHA-256 of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def weights_digest(folder: Path) -> str:
    """A SHA-256 of the weights in a folder, which stays the same when the folder moves."""
    return digest([file_digest(path) for path in sorted(folder.glob("*.safetensors"))])


def inside(folder: Path, relative: str | Path) -> Path:
    """Resolve a path that a stored folder names, refusing one that leads out of the folder."""
    path = folder / relative
    try:
        within = path.resolve().is_relative_to(folder.resolve())
    except (OSError, ValueError, RuntimeError):  # A null character, or a loop of links.
        within = False
    if not within or Path(relative).is_absolute():
        raise InputError(
            f"{folder} names {str(relative)!r}, which is not inside it. A stored folder may use "
            "only its own files: copy them in, with no links."
        )
    return path


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def refuse_to_replace(path: Path, what: str, is_one: Callable[[bytes], bool] | None = None) -> None:
    """Raise if `path` holds a file of the user's, or is no place for a file.

    Moot's own is known by its receipt from `with_receipt`, or to `is_one` by how it begins.
    """
    with _writing(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a file.")
        nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
        if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
            raise InputError(f"Cannot write {path}, since {nearest} cannot be written to.")
        if not path.is_file() or not path.stat().st_size:
            return
        with path.open("rb") as file:
            is_moots = is_one(file.read(4096)) if is_one else _matches_receipt(path)
    if not is_moots:
        raise InputError(
            f"{path} exists, and is not {what} as Moot wrote it. Choose another name, or delete it."
        )


@contextmanager
def with_receipt(path: Path, what: str) -> Iterator[None]:
    """Write a file unless the user has edited it, and leave its checksum beside it."""
    refuse_to_replace(path, what)
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
        if path.is_file():  # It may be a pipe.
            write_text(_receipt(path), file_digest(path))


def _receipt(path: Path) -> Path:
    real = path.resolve()
    return real.with_name(f".{real.name}.sha256")


def _matches_receipt(path: Path) -> bool:
    return _receipt(path).is_file() and read_text(_receipt(path)) == file_digest(path)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def new_file(path: Path) -> Iterator[TextIO]:
    """Open a draft to write, which takes the name `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")  # One for each writer.
    try:
        with draft.open("w", encoding="utf-8") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str | Iterable[str]) -> None:
    with new_file(path) as file:
        file.writelines([text] if isinstance(text, str) else text)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def write_lines(path: Path, rows: Iterable[Any]) -> None:
    write_text(path, (json.dumps(row) + "\n" for row in rows))


def read_lines(path: Path) -> Iterator[Any]:
    """The rows of a JSON Lines file that Moot wrote, less a last line that a crash tore."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                yield json.loads(line)
            except ValueError:
                if line.endswith(b"\n") and file.read(1):
                    raise InputError(f"Line {number} of {path} is damaged. Delete it.") from None


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A draft folder to fill, which takes the name `path` only once it is whole."""
    draft = path.with_name(f".{path.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    yield draft
    shutil.rmtree(path, ignore_errors=True)
    draft.replace(path)
