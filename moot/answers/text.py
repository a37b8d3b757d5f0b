"""Markup, sentences and words: what surrounds an answer without being part of it."""

import re
import unicodedata

MAX_ANSWER_CHARS = 600
"""Patterns run on no more text than this, so their cost does not grow with a reply's length."""

_TYPOGRAPHY = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
    | {"\N{MULTIPLICATION SIGN}": r" \times ", "÷": r" \div ", "π": r"\pi ", "∞": r"\infty "}
    | {"²": "^2", "³": "^3", "½": " 1/2", "¼": " 1/4", "¾": " 3/4", "⅓": " 1/3", "⅔": " 2/3"}
    | {"≈": r" \approx ", "±": r" \pm ", "“": '"', "”": '"'}
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<=\d)\*\*(?=\d)", "^"),
        (r"\\?\$|[€£¥₹`]|\*\*|__|\\(?:left|right|displaystyle)(?![a-z])", ""),
        (r"(?<!\\)\\[()\[\]]|(?<!\\)\\!\s*|(?<=\d)\\,(?=\d{3})", ""),
        (r"(?<!\\)\\[,;: ]|\\q?quad", " "),
        (r"\\(?:text[a-z]{0,2}|mbox|mathrm|mathbf)\s*\{([^{}]*)\}", r" \1"),
        (r"\\[dt]frac", r"\\frac"),
        (r"\^\s*(?:\\circ|\{\\circ\})", "°"),
        (r"\\%", "%"),
        (r"\{,\}|(?<=\d)(?<!\d{4})[^\S\n](?=\d{3}(?![\d/-]))", ","),
        (r"(?:√|(?<![\\a-z])sqrt)\s*(?:\(([^()]*)\)|(\d+|[a-z]))", r"\\sqrt{\1\2}"),
        (r"(?<![\\A-Za-z])pi\b", r"\\pi"),
        (r"(?<=\d) x (?=\d)", r" \\times "),
        (r"\s+", " "),
    ]
]
_SENTENCE_END = re.compile(
    r"""\n | (?<=[?]) \s | (?<=[^\d\\]!) \s
    | (?<=\.) \s (?=The\b|This\b|It\b|I\b|We\b|So\b|Because\b)
    | (?<=\.) (?<!\b[A-Z]\.) (?<![ap]\.m\.) (?<!\.\.\.)
      (?<!\b(?:Mr|Ms|Dr|St|Mt|Rs|sq|vs)\.) (?<!\bMrs\.) (?<!\bapprox\.) (?:\*\*)? \s""",
    re.VERBOSE,
)
_PROSE_WORD = re.compile(
    r"""(?<![\\{\w]) (?!(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?\b|(?:log|exp|mod)\b)
    (?:[^\W\d_]{3,}|(?i:is|so|or|in|of|to|as|at|if|we|it|he|no|[ckm]m|ft|kg|sq)\b)""",
    re.VERBOSE,
)
_LINKING_WORDS = {"a", "an", "the", "of", "and", "in", "on", "da", "de", "van", "von"}


def tidy(text: str) -> str:
    """Drop Markdown, maths delimiters, currency signs and LaTeX that only changes the look."""
    if text.isdecimal():
        return text
    text = text.translate(_TYPOGRAPHY)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.rstrip(' .,;:"*_').lstrip(' ,;:"*_')


def sentences(text: str) -> list[str]:
    """Split at line ends and full stops, but not after `Mrs.`, `p.m.` or an initial."""
    return [part.strip() for part in _SENTENCE_END.split(text) if part.strip()]


def before_prose(text: str) -> str:
    r"""The mathematics that a text opens with: `2\sqrt{3}` of `2\sqrt{3} metres long`."""
    word = _PROSE_WORD.search(text)
    return text[: word.start()].rstrip(" ,(") if word else text


def is_name(text: str) -> bool:
    """Whether the words are capitalised, as in `Apollo 11` or `the War of 1812`."""
    words = [w for w in re.findall(r"(?<![\w\\'])[^\W\d_]+", text) if w not in _LINKING_WORDS]
    return any(len(w) > 1 for w in words) and all(w[0].isupper() for w in words)


def fold(text: str) -> str:
    """Words without case, accents, punctuation or a leading article. Signs stay: `C++`, `-3`."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    plain = re.sub(r"\.(?!\d)|'", "", plain.casefold())
    plain = re.sub(r'[,;:"?()]|(?<!\d)!|(?<=[a-z]{2})-(?=\w)', " ", plain)
    return re.sub(r"^(?:the|an?) (?=\w)", "", " ".join(plain.split()))
