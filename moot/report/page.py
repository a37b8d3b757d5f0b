"""The building blocks of a report, and the page that holds them. All text given here is escaped.

Section(
    "Loss",
    "Lower is better.",
    [plots.lines([Series("train", steps, losses)], "Step", "Loss"), Table(headers, rows)],
)
"""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from html import escape, unescape
from pathlib import Path
from xml.etree.ElementTree import Element

from jinja2 import Environment, PackageLoader, StrictUndefined
from latex2mathml.converter import convert_to_element
from markupsafe import Markup

from moot.errors import InputError
from moot.files import refuse_to_replace, write_text


@dataclass(frozen=True)
class Table:
    """A table. Format numbers first, say with `percent`. A cell of None is shown as a dash."""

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
    page: Path,
    title: str,
    sections: Sequence[Section],
    transcripts: Iterable[Markup] = (),
    subject: Mapping[str, str] = {},
) -> None:
    """Stream the page to its file, since the transcripts may be larger than memory."""
    script = Markup(TEMPLATES.get_template("transcripts.js").render())
    parts = TEMPLATES.get_template("page.html").generate(
        title=title,
        subject=subject,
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


# Rendering LaTeX as MathML

BLANK = "\N{EN DASH}"
_MAX_FORMULA_CHARS = 2000
_SPANS = re.compile(
    r"""
    (?=[`$\\])
    (?: ```.*?``` | `[^`\n]+` | \\[$\\]   # Code and escapes are passed over.
      | \$\$ (?P<dollars> (?:\\.|[^$\\])++ ) \$\$
      | \\\[ (?P<brackets> (?:\\[^][]|[^\\])++ ) \\\]
      | \\\( (?P<parentheses> (?:\\[^()]|[^\\])++ ) \\\)
      | (?P<environment> \\begin\{align\*?\} (?:(?!\\begin\{align).)+? \\end\{align\*?\} )
      | (?P<boxed> \\boxed\{ (?:[^{}]|\{ (?:[^{}]|\{[^{}]*+\})*+ \})++ \} )
      # Pandoc's rule for money: no space inside the dollars, and no digit after them.
      | \$ (?P<tight> (?!\s) (?:\\.|[^$\\\n])++ (?<!\s) ) \$ (?!\d)
      # Models also pad both ends, which a price written as "$ 5" must not pass for.
      | \$ (?P<padded> [ ] (?:\\.|[^$\\\n])++ (?<=[ ]) ) \$ (?![ ]?\d)
    )
    """,
    re.VERBOSE | re.DOTALL,
)
_DISPLAYED = ("dollars", "brackets", "environment")
_PRICE_THEN_WORDS = re.compile(r" ?\d[^\\{]*? [a-z]{2,}\b", re.IGNORECASE)
_BARE_LATEX = re.compile(r"\\[a-zA-Z]{2}|\^[{\d]")
_AROUND_DISPLAY = re.compile(r'(?:(?<!\s)\s++)?(<math display="block">.*?</math>)\s*', re.DOTALL)
"""The space around a displayed formula, which is dropped since it breaks the line by itself."""
_MACRO = re.compile(r"\\(def|let|(re)?new[a-z]+|Declare)")

ELEMENTS = frozenset(
    {
        *("math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mstyle", "mpadded", "mphantom"),
        *("mfrac", "msqrt", "mroot", "menclose", "mtable", "mtr", "mtd"),
        *("msub", "msup", "msubsup", "munder", "mover", "munderover"),
    }
)
ATTRIBUTES = frozenset(
    {
        *("display", "displaystyle", "mathvariant", "notation", "columnalign", "linethickness"),
        *("accent", "fence", "form", "stretchy", "movablelimits", "minsize", "maxsize", "width"),
    }
)
_PLAIN_VALUE = re.compile(r"[a-z -]+|\d(\.\d+)?(em)?")
_CHARACTER_REFERENCE = re.compile(r"&#x[0-9A-Fa-f]{1,6};")


def prose(text: str) -> Markup:
    """Escape a text as HTML, and render its LaTeX formulas as MathML."""
    parts, done = [], 0
    for span in _SPANS.finditer(text):
        kind = span.lastgroup
        if kind is None or (kind in ("tight", "padded") and _PRICE_THEN_WORDS.match(span[kind])):
            continue
        if formula := _mathml(span[kind], kind in _DISPLAYED):
            parts += [escape(text[done : span.start()], False), formula]
            done = span.end()
    html = "".join([*parts, escape(text[done:], False)]).strip()
    return Markup(_AROUND_DISPLAY.sub(r"\1", html))


def answer(text: str) -> Markup:
    """Like `prose`, for a short answer, which may be LaTeX with no delimiters."""
    bare = _BARE_LATEX.search(text) and "$" not in text
    return Markup(formula) if bare and (formula := _mathml(text, False)) else prose(text)


@lru_cache(maxsize=20_000)
def _mathml(latex: str, displayed: bool) -> str | None:
    """Convert LaTeX to MathML. None if it is too long, defines macros or cannot be parsed."""
    if len(latex) > _MAX_FORMULA_CHARS or _MACRO.search(latex):  # Macros can expand without bound.
        return None
    try:
        return _sanitised(convert_to_element(latex, display="block" if displayed else "inline"))
    except Exception:  # The converter's errors share no base class.
        return None


def _sanitised(element: Element) -> str:
    """Serialise MathML with only safe tags and attributes. The converter lets raw HTML through."""
    tag = element.tag if element.tag in ELEMENTS else "mrow"
    attributes = "".join(
        f' {name}="{value}"'
        for name, value in element.items()
        if name in ATTRIBUTES and _PLAIN_VALUE.fullmatch(value)
    )
    text = _CHARACTER_REFERENCE.sub(lambda found: unescape(found[0]), element.text or "")
    return f"<{tag}{attributes}>{escape(text, False)}{''.join(map(_sanitised, element))}</{tag}>"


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
    "prose": prose,
    "answer": answer,
    "percent": percent,
    "kind": lambda block: type(block).__name__,
}
