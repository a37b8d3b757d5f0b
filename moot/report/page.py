"""The building blocks of a report, and the page that holds them. All text given here is escaped.

Section(
    "Loss",
    "Lower is better.",
    [plots.lines([Series("train", steps, losses)], "Step", "Loss"), Table(headers, rows)],
)
"""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from moot.errors import InputError
from moot.files import refuse_to_replace, write_text
from moot.report import maths

BLANK = "\N{EN DASH}"


@dataclass(frozen=True)
class Table:
    """Format numbers first, say with `percent`. A cell of None is shown as a dash."""

    headers: Sequence[str]
    rows: Sequence[Sequence[object]]
    text_columns: int = 1
    """This many leading columns hold words, and wrap. The rest are aligned as numbers."""


@dataclass(frozen=True)
class Figure:
    """A plot, as the functions of `moot.report.plots` make it."""

    svg: Markup
    legend: Sequence[tuple[Markup, str]] = ()
    """A swatch and a label for each series."""
    caption: str = ""


@dataclass(frozen=True)
class Quote:
    """What a user or a model wrote, with its line breaks kept and its maths rendered."""

    label: str
    text: str


@dataclass(frozen=True)
class Caution:
    text: str


@dataclass(frozen=True)
class Terms:
    """What the words in a section's tables and plots mean."""

    meanings: Mapping[str, str]


Block = str | Table | Figure | Quote | Caution | Terms
"""A string is a paragraph. Neighbouring figures and tables share a row where they fit."""


@dataclass(frozen=True)
class Section:
    title: str
    explanation: str
    """A sentence on how to read the section. The page's first is its headline: give the finding."""
    blocks: Sequence[Block] = ()
    finding: bool = False
    """Whether the explanation is a headline wherever the section stands."""


def names_of(folders: Sequence[Path]) -> dict[Path, str]:
    """The folders' own names, or their paths if two share a name."""
    names = {folder: folder.resolve().name for folder in folders}
    are_distinct = len(set(names.values())) == len(names)
    return names if are_distinct else {folder: str(folder) for folder in folders}


def percent(share: float | None, digits: int = 1) -> str | None:
    return None if share is None else f"{share:.{digits}%}"


def write_page(
    page: Path, title: str, sections: Sequence[Section], transcripts: Iterable[Markup] = ()
) -> None:
    """Stream the page to its file, since the transcripts may be larger than memory."""
    script = Markup(TEMPLATES.get_template("transcripts.js").render())
    parts = TEMPLATES.get_template("page.html").generate(
        title=title,
        sections=sections,
        transcripts=transcripts,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    try:
        refuse_to_replace(page, "a report", lambda start: b"<title>Moot report: " in start)
        # JSON lets half a surrogate pair into a label, and UTF-8 has no way to write one.
        write_text(page, (part.encode(errors="replace").decode() for part in parts))
    except OSError as error:
        raise InputError(f"Cannot write {page}: {error.strerror}.") from None


def macros(template: str) -> Any:
    return TEMPLATES.get_template(template).module


TEMPLATES = Environment(
    loader=PackageLoader("moot.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    finalize=lambda value: BLANK if value is None else value,
)
TEMPLATES.filters |= {
    "prose": maths.prose,
    "answer": maths.answer,
    "percent": percent,
    "kind": lambda block: type(block).__name__,
}
