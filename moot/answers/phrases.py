"""From the phrase that holds an answer to the answer alone. In doubt, it stays as written."""

import re

from moot.answers.forms import as_date
from moot.answers.numbers import NUMERAL, OPERATION, is_title, parse_number, parse_numbers
from moot.answers.text import EXCLUSION, before_prose, is_name
from moot.answers.units import unit_at

_LEAD_IN = re.compile(
    r"""^(?:,?\ ?(?:
      (?:therefore|thus|indeed|simply|actually|clearly|obviously|probably|definitely|presumably
        |(?:almost\ )?certainly|(?:most\ |very\ )?(?:likely|probably)|of\ course),?\ (?=\S)
      # These also open ordinary answers, such as "still life".
      | (?:that|then|still|also|just|only|exactly|about|approximately|approx\.|around|roughly
        |equal\ to),?\ (?=[^a-z]|(?:yes|no|true|false|the|there|he|she|it|they)\b)
      | (?:\\approx|[=~])\ ?(?=[\w$\\-]) ))+""",
    re.VERBOSE,
)
_EXPLANATION = re.compile(
    r",? (?:because|since|which|as shown|as calculated)\b|, (?:as|so|not|but|in|the|an?|i\.e)\b"
    r"|[,;:] (?:this|that|it|we|hence|thus|therefore) "
    r"| \((?=[^()\\]*(?:=|[a-z]{2} \w+ \w)|(?:the|an?|in|as|i\.e|not|see|because)\b)"
    r"(?![^()]*\)(?:[;,]| and) \d)|—| - (?=[a-z]{3})|(?<=\d) \(\d+ ?[-+*/] ?\d+\)$"
)
_VERDICT = re.compile(r"(yes|no|true|false)(?:[,;:!]| -| \()", re.IGNORECASE)
_LETTERS = re.compile(r"\(?[A-J]\)?(?:(?:, ?|,? and | & )\(?[A-J]\)?)+")
_LETTERED = re.compile(r"\(([A-J])\)(?: [^-+=]|$)|([A-J])(?:\)|: |\. \d|\. [A-Z][a-z]+ [a-z]{2})")
_OTHER_LETTER = re.compile(r"(?:\b(?:or|and)(?: \w+)?|[,/]) ?\(?[A-J]\)")
_BRACKETED = re.compile(r"[\[<{']([^,\[\]<>{}]+)[\]>}']")
_VARIABLE = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]")
_CLOCK_OR_RATIO = re.compile(r"\d+(?: ?: ?\d+)+(?: ?[ap]\.?m\b)?|\d+ ?[ap]\.?m\b", re.IGNORECASE)
_EXCLUDED = rf"\b(?-x:{EXCLUSION} (?:equal to |exactly )?)"
_INEXACT = re.compile(
    rf"""(?:^(?:over|under|above|below|before|after|since|until)|\b(?:between|either|up\ to
      |at\ (?:least|most)|(?:less|more|fewer|greater)\ than))\ \W?\d
    | ^\D*{_EXCLUDED}\W?\d
    | ^(?:from\ )?\W?[\d.,]+%?(?:\ \w+)?\ ?(?:to|or|until|through|out\ of|by|-)\ ?\W?\d
    | ^\W?[\d.,]+%?\ (?-x:{OPERATION})""",
    re.VERBOSE | re.IGNORECASE,
)
"""A bound, a range, a denial or a hedge, which must not pass for a number in it."""
_CLAUSE = re.compile(
    r"""\b(?:is|are|was|were|be|has|have|had|will|would|can|did|total|he|she|they|we|it)\b
    | \w\ (?!(?:of|in|on|at|to|from|the)\ $)[a-z]+[\ :]*$""",
    re.VERBOSE | re.IGNORECASE,
)
"""What comes before the number in a statement (`Ana ate 5`), but not in a name (`iPhone 5`)."""
_CALCULATION = re.compile(r"^(?:\S+ ){0,3}\S*=|(?:[-+*/]|\\times|\\div) ?\W?\d[^=]*=")
_OPENING_CLAUSE = re.compile(r"\b(?:after|if|since|when|because|given|with)\b[^,]*, ", re.I)
_CLOSING_CLAUSE = re.compile(r" (?:after|if|since|when|because|given|than|that|to [a-z]+)\b")
_COMPARISON = re.compile(r" (?:more|less|[a-z]+er)(?<! other) than\b(?! \W?\d)")
_COPULA = re.compile(r"\b(?:is|are|was|were|be|equals|total of):? (?:[a-z]+ )?$")
_PREPOSITION = re.compile(
    r"\b(?:in|for|of|on|per|over|from|with|into|among|at|the|all|each|every|step|agent) $", re.I
)


def short_text(phrase: str) -> str:
    """A tidied phrase without its lead-in, brackets and explanation."""
    phrase = _LEAD_IN.sub("", phrase).lstrip('"')
    if (verdict := _VERDICT.match(phrase)) and not is_name(phrase):
        return verdict[1]
    if (explanation := _EXPLANATION.search(phrase)) and not phrase.startswith(("{", "['")):
        head = phrase[: explanation.start()]
        is_one_name = is_name(phrase) and not re.search(r"\d|, in ", phrase[len(head) :])
        is_statement = re.match(r"(?i:it|he|she|they|we) |(?:\S+ ){4}", head) and not is_name(head)
        if head and not is_one_name and (NUMERAL.search(head) or not is_statement):
            phrase = head
    phrase = re.sub(r"(?<![\d)])!+$", "", phrase.rstrip(' .,;:"'))
    bracketed = _BRACKETED.fullmatch(phrase)
    return bracketed[1].strip() if bracketed else phrase


def short_answer(phrase: str, *, keep_words: bool) -> str:
    """The number, expression or words that a tidied phrase gives as its answer."""
    whole, phrase = _LEAD_IN.sub("", phrase), short_text(phrase)
    if _LETTERS.fullmatch(phrase):
        return ", ".join(re.findall("[A-J]", phrase))
    if (lettered := _LETTERED.match(whole)) and not _OTHER_LETTER.search(phrase):
        return lettered[1] or lettered[2]
    if numbers := parse_numbers(phrase):
        unknowns = set(re.findall(r"\b([a-z]) ?=", phrase))  # "x = 2, y = 3" keeps its names.
        if len(unknowns) > 1 or (keep_words and is_title(phrase) and not unknowns):
            return phrase
        return ", ".join(number.text for number in numbers)
    if "=" not in phrase and (as_date(phrase) or _INEXACT.search(phrase) or phrase[:2] == "{'"):
        return phrase
    if (clock := _CLOCK_OR_RATIO.match(phrase)) and not NUMERAL.search(phrase, clock.end()):
        return clock[0]
    if keep_words and is_name(phrase) and "=" not in phrase:
        return phrase
    maths = before_prose(phrase)
    words = phrase[len(maths) :]
    if not words or (re.search(r"[\\^]", maths) and "=" not in words):
        return _value_of(maths, words)
    first = NUMERAL.search(phrase)
    if not first:
        return result_of(phrase) or phrase
    if "=" not in phrase and not first.start() and parse_number(maths):
        # "8 eggs in 2 boxes" is 8, but "5 feet 3 inches" is not 5.
        following = phrase[first.end() :]
        return phrase if re.match(r";? \w+,? \d", following) else _value_of(first[0], following)
    is_statement = _CALCULATION.search(phrase) or _CLAUSE.search(phrase[: first.start()])
    return (result_of(phrase) if is_statement or not keep_words else None) or phrase


def result_of(sentence: str) -> str | None:
    """The value that a tidied sentence arrives at, as opposed to those that it starts from."""
    sentence = _COMPARISON.sub(" than", sentence)  # Its direction goes with its subject.
    ending = re.split("=" if "=" in sentence else r"\b(?:is|are|equals):? ", sentence)[-1].strip()
    ending = _LEAD_IN.sub("", ending)
    maths = before_prose(ending)
    if re.search(r"[\\^]|^[(\[].*,", maths):
        return _value_of(maths, ending[len(maths) :])
    if "=" in sentence and (computed := NUMERAL.match(maths)):
        return _value_of(computed[0], ending[computed.end() :])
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

    denied = {words.end() for words in re.finditer(_EXCLUDED, main, re.IGNORECASE)}
    asserted = (numeral for numeral in NUMERAL.finditer(main) if numeral.start() not in denied)
    result = max(asserted, key=rank, default=None)
    return _value_of(result[0], main[result.end() :]) if result else None


def _value_of(maths: str, following: str) -> str:
    """The end of a calculation. An equation such as `y = 2x + 3` is an answer as it stands."""
    exact = maths.partition(r"\approx")[0].strip() or maths
    sides = [side.strip() for side in re.split(r"(?<![<>!])=", exact)]
    if len(sides) == 2 and not parse_number(exact):
        if parse_number(sides[0]) and not parse_number(sides[1]):
            sides.pop()
        elif _VARIABLE.search(sides[1]) or re.search(r"[a-z].*[-+^]|\d[a-z]", sides[0]):
            return exact
    value = f"{sides[-1]} {unit_at(following).text}".strip()
    number = parse_number(value) or parse_number(sides[-1])
    return number.text if number else value
