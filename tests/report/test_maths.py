import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moot.report.page import ATTRIBUTES, ELEMENTS, answer, prose


def outline(html):
    return unescape(re.sub(r"<math.*?</math>", "@", html, flags=re.DOTALL))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("so $x^2$ and $2y$.", "so @ and @."),
        ("so $ x = 5 $ holds", "so @ holds"),
        (r"so \(x\) and \boxed{\frac{1}{2}}", "so @ and @"),
        ("so\n\\[\nx\n\\]\nand $$y$$", "so@and@"),
        (r"\begin{align*} a &= b \\ c &= d \end{align*}", "@"),
        (r"It costs $5, so $x = \$5$.", "It costs $5, so @."),
        (r"$5 \text{ red apples}$", "@"),
    ],
)
def test_maths_is_rendered(text, expected):
    assert outline(prose(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "$5 and $6",
        "$5+$6=$11",
        "$ 5 and $ 6",
        "$ 5 + $ 6",
        "from $5 to 6$",
        "$5\n6$",
        r"\$x\$",
        "`$HOME/$PATH`",
        "```\necho $a$b\n```",
        r"$\frac{1}{2^$ is broken",
        r"$\def\a{\a\a}\a$",
        r"\[" * 5000,
        "$" + "{" * 900 + "$",
        "<b>1 & 2</b>",
    ],
    ids=lambda text: text[:24],
)
def test_money_code_and_broken_maths_stay_as_typed(text):
    assert "<" not in prose(text)
    assert unescape(prose(text)) == text


def test_an_answer_needs_no_delimiters():
    assert "<mfrac>" in answer(r"\frac{1}{2}")
    assert answer("1/2 < 007") == "1/2 &lt; 007"


def test_symbols_are_characters():
    assert "<mi>π</mi><mo>&lt;</mo>" in prose(r"$\pi < 4$")


PIECES = [
    *("$", "$$", r"\(", r"\)", "{", "}", " ", "x", '"', "&#x3C;b&#x3E;", "<b>", "</math>"),
    *(r"\text{<img src=x>}", r"\href{page.html}{x}", r"\style{position:fixed}{x}"),
    *(r'\color{red" onclick="f()}', r"\class{a}{x}", r"\hspace{9999em}", r"\unicode{x3C}"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=8))
def test_only_allowed_markup_gets_through(pieces):
    html = prose(f"$${''.join(pieces)}$$")
    tag = rf'</?({"|".join(ELEMENTS)})( ({"|".join(ATTRIBUTES)})="[\w .-]+")*>'
    assert not set("<>") & set(re.sub(tag, "", html))
