"""Text helpers: strip markup, split sentences, and recognise code and names."""

import re
import unicodedata
from functools import lru_cache

MAX_ANSWER_CHARS = 600
"""Patterns run on no more text than this, so their cost does not grow with a reply's length."""

DENIAL = re.compile(
    r"""\b(?:not|never|cannot|neither|nor|nothing|hardly|incorrect|wrong|mistaken?|except|doubt\w*
      |un(?:likely|like|related|able)|irrelevant|contrary|reject\w*|disagree\w*|rul\w+\ out
      |(?:any\w*|every\w*|all)\ but|(?:rather|other)\ than|(?:far|apart)\ from|instead\ of
      |no\ (?:\w+\ )?(?:to|of|that|way))\b | n't\b | :\ (?:no|false)\W*$""",
    re.VERBOSE | re.IGNORECASE,
)
"""Words that deny or doubt an answer near them."""

_CONTROL_TOKEN = re.compile(r"<\|[^|<>\n]{1,30}\|>|</s>|<(?:end_of_turn|eos)>")
_FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)} | {
    ord("。"): ".\n",
    ord("、"): ", ",
    **dict.fromkeys(map(ord, "「」『』"), '"'),
}
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ"
_POWER = re.compile(f"[{_RAISED}]+")
_LOWERED = str.maketrans(_RAISED, "0123456789+-n")
_TYPOGRAPHY = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
    | {"\N{MULTIPLICATION SIGN}": r" \times ", "÷": r" \div ", "π": r"\pi ", "∞": r"\infty "}
    | {"≈": r" \approx ", "±": r" \pm ", "“": '"', "”": '"', "℃": "°C", "℉": "°F"}
    | {
        fraction: " " + unicodedata.normalize("NFKC", fraction).replace("\N{FRACTION SLASH}", "/")
        for fraction in "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅐⅛⅜⅝⅞⅑⅒"
    }
    | {"\N{FRACTION SLASH}": "/"}
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<=\d)\*\*(?=\d)", "^"),
        (r"(?<=\d) (?:raised )?to the power (?:of )?(-?\d+(?:[./]\d+)?)", r"^{\1}"),
        # A dollar sign is money if it comes before a figure, and no later one closes it.
        (r"(?<!\\)\$((?:\\.|[^$\\])+)\$(?!\d)", r"\1"),
        (r"\\?\$(?! ?-?\.?\d)|\\(?=\$)", ""),
        (r"`|\*\*|__|\\(?:left|right|displaystyle)(?![a-z])", ""),
        (r"(?<!\\)\\[()\[\]]|(?<!\\)\\!\s*|(?<=\d)\\,(?=\d{3})", ""),
        (r"(?<!\\)\\[,;: ]|\\q?quad", " "),
        (r"\\(?:text[a-z]{0,2}|mbox|mathrm|mathbf)\s*\{([^{}]*)\}", r" \1"),
        (r"\( ([A-Z])\)", r"(\1)"),
        (r"\\[dt]frac", r"\\frac"),
        (r"\^\s*(?:\\circ|\{\\circ\})", "°"),
        (r"\\%", "%"),
        (r"\{,\}", ","),
        (r"(?<=\d)(?<!\d{4})[^\S\n](?=\d{3}(?![\d/-]))", ""),
        (r"(?<=\d) *([kM]?) *\\Omega$", r" \1Ω"),
        (r"(?:√|(?<![\\a-z])sqrt)\s*(?:\(([^()]*)\)|(\d+|[a-z]))", r"\\sqrt{\1\2}"),
        (r"(?<![\\A-Za-z])pi\b", r"\\pi"),
        (r"(?<=\d) x (?=\d)", r" \\times "),
        (r"\s+", " "),
    ]
]
_STOP = re.compile(r"\n|(?:\.|\?(?! [a-z])|(?<=[^\W\d]|\*)!(?! [a-z]))(?:\*\*|[\"”](?= [A-Z]))?\s")
_ABBREVIATION = re.compile(
    r"""(?: (?<![\d°]\ )(?<![\w°/])[A-Z] | \.[A-Za-z] | \.\.
    | \b(?:Mrs?|Ms|Dr|Prof|St|Mt|Ft|Jr|Sr|Gen|Lt|Col|Sgt|Capt|Rev|Sen|Gov|Inc|Ltd|Co|Corp|Bros
      |Vol|Op|Pt|Rs|Jan|Feb|Mar|Apr|Ju[nl]|Aug|Sept?|Oct|Nov|Dec|sq|vs?|approx|feat) )\.$""",
    re.VERBOSE,
)
_NUMBER_SIGN = re.compile(r"(?<=\w )(?<!is )No\. \d|No\. \d+\W*$")
_SENTENCE_START = re.compile(r"(?:The|This|That|It|I|We|So|Because|Let|However|Note)\b(?!\.)")
_PROSE_WORD = re.compile(
    r"""(?<![\\{\w]) (?!(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?\b|(?:log|exp|mod)\b)
    (?:[^\W\d_]{3,}|(?i:is|so|or|in|of|to|as|at|if|we|it|he|no|[ckm]m|ft|kg|sq)\b)""",
    re.VERBOSE,
)
_CODE = re.compile(
    r"""\n | ^(?i:select|delete|insert|update|with)\ .*\b(?i:from|into|set)\b.*[=<>*(;] | ^SELECT\b
    | ^(?:def|lambda|return|function)\b.*[(:] | \w\ ?(?:==|!=|=>|&&|\|\|) | ^\w+\ (?:\w+\ )?--?[a-z]
    | (?<![\\\w])(?!sqrt|(?:arc)?(?:sin|cos|tan)|log|exp)[a-z_][\w.]{2,}[(\[](?!s\))""",
    re.VERBOSE,
)
_LINKING_WORD = re.compile(r"an?|the|of|and|in|on|at|to|for|d[aeiu]|v[ao]n|vs?")


def clean(reply: str) -> str:
    """Normalise a reply's line ends and punctuation, and drop chat template tokens."""
    reply = reply.replace("\r\n", "\n")
    reply = reply if reply.isascii() else reply.translate(_FULL_WIDTH)
    reply = reply.replace("<|begin_of_box|>", "<answer>").replace("<|end_of_box|>", "</answer>")
    return _CONTROL_TOKEN.sub("\n", reply).strip()


@lru_cache(maxsize=512)
def tidy(text: str) -> str:
    """Drop Markdown, maths delimiters and LaTeX that only changes the look."""
    if text.isdecimal():
        return text
    if not text.isascii():
        text = _POWER.sub(lambda power: f"^{{{power[0].translate(_LOWERED)}}}", text)
        text = text.translate(_FULL_WIDTH).translate(_TYPOGRAPHY)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.rstrip(' .,;:"*_').lstrip(' ,;:"*_')


def sentences(text: str) -> list[str]:
    """Split at line ends and full stops, but not after `Mrs.`, `p.m.` or an initial."""
    cuts = [stop.end() for stop in _STOP.finditer(text) if _ends_sentence(stop)]
    parts = (text[start:end].strip() for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    return [part for part in parts if part]


def before_prose(text: str) -> str:
    r"""The mathematics that a text opens with: `2\sqrt{3}` of `2\sqrt{3} metres long`."""
    word = _PROSE_WORD.search(text)
    return text[: word.start()].rstrip(" ,;(") if word else text


def is_code(text: str) -> bool:
    """Whether a text looks like a query, program or command, in which every character matters."""
    return "\\" not in text[:1] and bool(_CODE.search(text[:MAX_ANSWER_CHARS]))


def code_lines(text: str) -> list[str]:
    """The lines of code, without blank lines, trailing spaces or a last semicolon."""
    return [line.rstrip() for line in text.strip("`").rstrip("; \n").splitlines() if line.strip()]


def is_name(text: str) -> bool:
    """Whether the words are capitalised, as in `Apollo 11` or `the War of 1812`."""
    words = re.findall(r"(?<![\w\\'])[^\W\d_]+", text)
    words = [word for word in words if not _LINKING_WORD.fullmatch(word)]
    return any(len(w) > 1 for w in words) and all(w[0].isupper() for w in words)


def fold(text: str) -> str:
    """Drop case, Latin accents, punctuation and a leading article. Signs stay, as in `C++`."""
    words = re.sub("(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", text).casefold())
    words = re.sub(r"\.(?!\d)|'", "", words)
    words = re.sub(r'[,;:"?()]|(?<!\d)!(?!=)|(?<=[a-z]{2})-(?=\w)', " ", words)
    words = re.sub(r"^(?:the|an?) (?=\w)", "", " ".join(words.split()))
    return words if any(map(str.isalnum, words)) else text.strip()


def _ends_sentence(stop: re.Match[str]) -> bool:
    text, at = stop.string, stop.start()
    if stop[0] != ". " or _SENTENCE_START.match(text, stop.end()):
        return True
    abbreviated = _ABBREVIATION.search(text[max(0, at - 8) : at + 1])
    return not (abbreviated or _NUMBER_SIGN.match(text, max(0, at - 2)))
