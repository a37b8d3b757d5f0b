"""From the phrase that holds an answer to the answer alone."""

import re

from moot.answers.numbers import NUMERAL, parse_number, parse_numbers
from moot.answers.text import before_prose, is_name

_LEAD_IN = re.compile(
    r"^(?:(?:that|therefore|thus|then|indeed|still|also|just|simply|actually|clearly|exactly|about"
    r"|approximately|approx\.|around|roughly|equal to|\\approx|[=~]),? ?(?<![a-z])\s*)+"
)
_EXPLANATION = re.compile(
    r",? (?:because|since|which|as shown|as calculated)\b|, (?:as|so|not|but|in|the|an?|i\.e)\b"
    r"| \((?=[^()\\]*(?:[a-z]{3}|=))(?![^()]*\)(?:[;,]| and) \d)|—| - (?=[a-z]{3})"
    r"|(?<=\d) \(\d+ ?[-+*/] ?\d+\)$"
)
_VERDICT = re.compile(r"(yes|no|true|false)[,;:!]", re.IGNORECASE)
_LETTERED = re.compile(r"\(([A-J])\)(?: [^-+=]|$)|([A-J])(?:\)|[.:] [a-z\d])")
_BRACKETED = re.compile(r"[\[<{']([^,\[\]<>{}]+)[\]>}']")
_VARIABLE = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]")
_CLOCK_OR_RATIO = re.compile(r"\d+(?: ?: ?\d+)+(?: ?[ap]\.?m\b)?|\d+ ?[ap]\.?m\b|\d+ to \d+$", re.I)
_OPENING_CLAUSE = re.compile(r"\b(?:after|if|since|when|because|given|with)\b[^,]*, ", re.I)
_CLOSING_CLAUSE = re.compile(r" (?:after|if|since|when|because|given|than|that|to [a-z]+)\b")
_COPULA = re.compile(r"\b(?:is|are|was|were|be|equals|total of):? (?:[a-z]+ )?$")
_PREPOSITION = re.compile(
    r"\b(?:in|for|of|on|per|over|from|with|into|among|at|the|all|each|every|step|agent) $", re.I
)


def short_text(phrase: str) -> str:
    """A tidied phrase without its lead-in, brackets and explanation."""
    if verdict := _VERDICT.match(phrase):
        return verdict[1]
    phrase = _LEAD_IN.sub("", phrase)
    phrase = _EXPLANATION.split(phrase, maxsplit=1)[0].rstrip(" .,;:")
    phrase = re.sub(r"(?<![\d)])!+$", "", phrase)
    bracketed = _BRACKETED.fullmatch(phrase)
    return bracketed[1].strip() if bracketed else phrase


def short_answer(phrase: str, *, keep_names: bool) -> str:
    """The number, expression or words that a tidied phrase gives as its answer."""
    if lettered := _LETTERED.match(phrase):
        return lettered[1] or lettered[2]
    phrase = short_text(phrase)
    if keep_names and is_name(phrase) and "=" not in phrase and not _CLOCK_OR_RATIO.match(phrase):
        return phrase
    if numbers := parse_numbers(phrase):
        unknowns = set(re.findall(r"\b([a-z]) ?=", phrase))  # "x = 2, y = 3" keeps its names.
        return phrase if len(unknowns) > 1 else ", ".join(number.text for number in numbers)
    if clock := _CLOCK_OR_RATIO.match(phrase):
        return clock[0].replace(" to ", ":")
    maths = before_prose(phrase)
    if maths == phrase or (re.search(r"[\\^]", maths) and "=" not in phrase[len(maths) :]):
        return _value_of(maths)
    if "=" not in phrase and (number := parse_number(maths)):
        # "5 or more" and "2 thirds" must not pass for the number that they start with.
        changed = re.match(r" (?:or|squared|cubed|thirds?|plus|minus)\b", phrase[len(maths) :])
        return phrase if changed else number.text
    if re.match(r"(?:not|(?:less|more|fewer|greater) than|between|either)\b", phrase):
        return phrase
    return result_of(phrase) or phrase


def result_of(sentence: str) -> str | None:
    """The value that a tidied sentence arrives at, as opposed to those that it starts from."""
    ending = re.split("=" if "=" in sentence else r"\b(?:is|are|equals):? ", sentence)[-1].strip()
    maths = before_prose(_LEAD_IN.sub("", ending))
    if re.search(r"[\\^]|^[(\[].*,", maths):
        return _value_of(maths)
    if "=" in sentence and (computed := NUMERAL.match(maths)):
        return _value_of(computed[0])
    if len(numbers := parse_numbers(ending)) > 1:
        return ", ".join(number.text for number in numbers)

    main = _OPENING_CLAUSE.sub("", sentence)
    if not NUMERAL.search(main):
        main = sentence
    if first := NUMERAL.search(main):
        aside = _CLOSING_CLAUSE.search(main, first.end())
        main = main[: aside.start()] if aside and " is " not in main[aside.end() :] else main

    def rank(numeral: re.Match[str]) -> tuple[bool, bool, int]:
        before = main[: numeral.start()]
        return bool(_COPULA.search(before)), not _PREPOSITION.search(before), numeral.start()

    result = max(NUMERAL.finditer(main), key=rank, default=None)
    return _value_of(result[0]) if result else None


def _value_of(maths: str) -> str:
    """The end of a calculation. An equation such as `y = 2x + 3` is an answer as it stands."""
    exact = maths.partition(r"\approx")[0].strip() or maths
    sides = [side.strip() for side in re.split(r"(?<![<>!])=", exact)]
    if len(sides) == 2 and not parse_number(exact):
        if parse_number(sides[0]) and not parse_number(sides[1]):
            sides.pop()
        elif _VARIABLE.search(sides[1]) or re.search(r"[a-z].*[-+^]|\d[a-z]", sides[0]):
            return exact
    number = parse_number(sides[-1])
    return number.text if number else sides[-1]
