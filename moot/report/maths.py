"""Text as HTML: the LaTeX in it becomes MathML, and everything else is escaped."""

import re
from functools import lru_cache
from html import escape, unescape
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markupsafe import Markup

LONGEST_FORMULA = 2000
SPANS = re.compile(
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
DISPLAYED = ("dollars", "brackets", "environment")
PRICE_THEN_WORDS = re.compile(r" ?\d[^\\{]*? [a-z]{2,}\b", re.IGNORECASE)
BARE_LATEX = re.compile(r"\\[a-zA-Z]{2}|\^[{\d]")
AROUND_DISPLAY = re.compile(r'(?:(?<!\s)\s++)?(<math display="block">.*?</math>)\s*', re.DOTALL)
"""A displayed formula breaks the line by itself."""
MACRO = re.compile(r"\\(def|let|(re)?new[a-z]+|Declare)")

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
PLAIN_VALUE = re.compile(r"[a-z -]+|\d(\.\d+)?(em)?")
CHARACTER_REFERENCE = re.compile(r"&#x[0-9A-Fa-f]{1,6};")


def prose(text: str) -> Markup:
    parts, done = [], 0
    for span in SPANS.finditer(text):
        kind = span.lastgroup
        if kind is None or (kind in ("tight", "padded") and PRICE_THEN_WORDS.match(span[kind])):
            continue
        if formula := _mathml(span[kind], kind in DISPLAYED):
            parts += [escape(text[done : span.start()], False), formula]
            done = span.end()
    html = "".join([*parts, escape(text[done:], False)]).strip()
    return Markup(AROUND_DISPLAY.sub(r"\1", html))


def answer(text: str) -> Markup:
    """A short answer, which may be LaTeX with no delimiters."""
    bare = BARE_LATEX.search(text) and "$" not in text
    return Markup(formula) if bare and (formula := _mathml(text, False)) else prose(text)


@lru_cache(maxsize=20_000)
def _mathml(latex: str, displayed: bool) -> str | None:
    """None for a formula that is better left as it was typed."""
    if len(latex) > LONGEST_FORMULA or MACRO.search(latex):  # Macros can expand without bound.
        return None
    try:
        return _allowed(convert_to_element(latex, display="block" if displayed else "inline"))
    except Exception:  # The converter's errors share no base class.
        return None


def _allowed(element: Element) -> str:
    r"""The converter passes on raw `\text` and the values of `\href` and `\style`: we do not."""
    tag = element.tag if element.tag in ELEMENTS else "mrow"
    attributes = "".join(
        f' {name}="{value}"'
        for name, value in element.items()
        if name in ATTRIBUTES and PLAIN_VALUE.fullmatch(value)
    )
    text = CHARACTER_REFERENCE.sub(lambda found: unescape(found[0]), element.text or "")
    return f"<{tag}{attributes}>{escape(text, False)}{''.join(map(_allowed, element))}</{tag}>"
