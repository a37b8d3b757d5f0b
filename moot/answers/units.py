"""Recognise units of measure and currencies, however they are spelt. Units are not converted."""

import re
from dataclasses import dataclass
from itertools import product

CURRENCY_SIGNS = "$€£¥₹₩₽₺₪₫₱₦฿"

# Each entry is a symbol, then its other spellings. A spelling in two entries can mean either.
# A hyphen also stands for a space.
_METRIC = """m metre meter, g gram gramme, s sec second, L l litre liter, V volt, A amp ampere,
    N newton, W watt, Wh, J joule, Pa pascal, Hz hz hertz, Ω ohm, mol mole, M molar, K kelvin, eV,
    cal calorie, B byte, bit, bps, F farad, C coulomb, T tesla, bar, H henry,
    Wb weber, Bq becquerel, Gy, Sv sievert, lm lumen, lx lux, Ah, Da dalton"""
_PREFIXES = "k kilo, c centi, d deci, h hecto, m milli, μ µ u micro, n nano, p pico, M mega, G giga"
_MONEY = """USD $ dollar buck us-dollar american-dollar, CAD $ dollar canadian-dollar,
    AUD $ dollar australian-dollar, NZD $ dollar, HKD $ dollar, SGD $ dollar singapore-dollar,
    MXN $ peso, EUR € euro, GBP £ pound, JPY ¥ yen 円, CNY ¥ yuan RMB 元, INR ₹ rs rupee, KRW ₩,
    RUB ₽ rouble ruble, CHF franc, TRY ₺ lira, ILS ₪ shekel, VND ₫, PHP ₱ peso, NGN ₦ naira,
    THB ฿ baht, PLN zł zloty złoty złotych, CZK kč koruna, HUF forint, SEK kr krona kronor,
    NOK kr krone kroner, DKK kr krone kroner, RON lei, UAH hryvnia, BRL reais, ZAR rand,
    AED dirham, SAR riyal, IDR rupiah, MYR ringgit, dinar, shilling, BTC bitcoin, ¢ cent, pence"""
_CALENDAR = """day calendar-day, workday day business-day working-day, wk week, fortnight, month,
    yr year, decade, century centuries"""
_OTHER = """inch in inches, ft foot feet, yd yard, mi mile, nmi nautical-mile, ly light-year, acre,
    ha hectare, lb pound, oz ounce, fl-oz fluid-ounce oz ounce, tonne metric-ton ton, short-ton ton,
    kg kilo, gal gallon, qt quart, pint, cup, tsp teaspoon, tbsp tablespoon, h hr hour, min minute,
    rad radian, °C ° degree C celsius centigrade, °F ° degree F fahrenheit, km/h kph kmph, mi/h mph,
    knot, rpm, atm, psi, mmHg, dB decibel, ppm, hp horsepower, px pixel, kB KB, TB terabyte, %,
    Mbit Mb, Gbit Gb"""
_DIRECTIONS = """more increase rise gain profit growth surplus markup up higher above larger greater
    longer, less fewer decrease reduction drop decline loss deficit discount down lower below
    smaller shorter, faster, slower, earlier ago, later, older, younger, north, south, east, west,
    clockwise, counterclockwise anticlockwise"""


def _entries(table: str) -> list[list[str]]:
    return [entry.split() for entry in table.split(",")]


def _meanings() -> dict[str, set[str]]:
    entries = _entries(",".join([_METRIC, _MONEY, _CALENDAR, _OTHER]))
    for prefixes, names in product(_entries(_PREFIXES), _entries(_METRIC)):
        entries.append([prefix + name for prefix in prefixes for name in names])
    meanings: dict[str, set[str]] = {}
    for names in entries:
        for name in names:
            meanings.setdefault(name, set()).add(names[0])
    return meanings


_MEANINGS = _meanings()
_SENSES = {name: names[0] for names in _entries(_DIRECTIONS) for name in names}
_RATED = {"%", *(names[0] for names in _entries(_MONEY))}
_PERIODS = {names[0] for names in _entries(_CALENDAR)}
_COMPOUNDS = "|".join(name.replace("-", r"\.?[ -]") for name in _MEANINGS if "-" in name)
_TERM = re.compile(
    rf"""[ (]* (?:(?P<power>square|sq\.?|cubic|cu\.?)\ )?
    (?:(?:degrees?\ |°\ ?)(?=[CF]\b|[CcFf][ea][lnh]))?
    (?P<name>(?i:{_COMPOUNDS}|u\.s\.\ dollar)s?\b|[^\W\d_]+|[%°¢{CURRENCY_SIGNS}]) (?!-[a-z])
    (?:\ ?\^\ ?\{{?(?P<exponent>-?\d)\}}?|\ (?P<raised>squared|cubed))?""",
    re.VERBOSE,
)
_JOINT = re.compile(
    r"(?P<per> ?/| per | (?:an?|each|every) (?=hour|day|week|month|year))"
    r"|[·⋅]|-| (?=[a-zA-Z]{1,3}\b)"
)
_RATE_OF_THINGS = re.compile(r" ?(?:[a-z]+ )?[a-z]*(?: ?/|\b(?:per|an?|each|every) )")
"""A noun and the start of a rate, as in `2 tablets a day`."""
_NO_MODIFIER = (
    r"an?|the|per|each|every|last|next|and|or|of|in|on|at|to|for|by|from|with|than|that|are"
    r"|\w*[^\Ws]s"  # A plural is the thing counted.
)
_MODIFIER = re.compile(
    rf"[ (]*(?:U\.?S\.? ?|(?!(?:{_NO_MODIFIER}) )[A-Za-z]+ (?!(?:has|us|try|in|bars?|[A-Za-z])\b))"
)
"""A word between a number and its unit: `5 more hours`, `3 full days`."""
# "5 more apples" only counts apples, while "5 more" and "5 fewer" differ.
_DIRECTION = re.compile(
    rf"[ (]*(?!(?:more|less|fewer) (?!than)\w)({'|'.join(_SENSES)})(?![\w-])", re.IGNORECASE
)


@dataclass(frozen=True)
class Unit:
    text: str = ""
    meanings: frozenset[str] = frozenset()
    """The symbols that it may stand for: "pound" is `lb` or `GBP`."""
    per: frozenset[str] = frozenset()
    """A rate that may go unsaid: `$5 an hour` answers the same questions as `$5`."""
    direction: frozenset[str] = frozenset()
    """Which way a change or a distance goes: `10% increase`, `5 km north`."""

    def agrees(self, other: "Unit") -> bool:
        """Whether the units match, ignoring any part that only one of them has."""
        mine, theirs = ((unit.meanings, unit.per, unit.direction) for unit in (self, other))
        return all(a & b for a, b in zip(mine, theirs, strict=True) if a and b)


NO_UNIT = Unit()


def unit_at(text: str) -> Unit:
    """The unit that a text opens with: `km per hour` of ` km per hour at most`, not ` apples`."""
    meanings, end = _first_term(text)
    per: set[str] = set()
    if not meanings and (rate := _RATE_OF_THINGS.match(text)):
        per, end = _term(text, rate.end())
        end = end if per else 0
    while meanings and (joint := _JOINT.match(text, end)):
        further, further_end = _term(text, joint.end())
        is_optional = further & _PERIODS or meanings & _RATED
        if not further or (is_optional and not joint["per"]):
            break
        if is_optional:
            per, end = further, further_end
            break
        sign = "/" if joint["per"] else "·"
        meanings = {re.sub(r"·(\w+)\^-", r"/\1^", a + sign + b) for a in meanings for b in further}
        meanings, end = {meaning.removesuffix("^1") for meaning in meanings}, further_end
    direction: set[str] = set()
    if way := _DIRECTION.match(text, end):
        direction, end = {_SENSES.get(way[1].lower(), way[1])}, way.end()
    written = " ".join(text[:end].replace("(", " ").split())
    return Unit(written, frozenset(meanings), frozenset(per), frozenset(direction))


def _first_term(text: str) -> tuple[set[str], int]:
    """The first unit, after up to two modifiers."""
    first = _MODIFIER.match(text)
    second = first and _MODIFIER.match(text, first.end())
    terms = (_term(text, start) for start in (0, *(one.end() for one in (first, second) if one)))
    return next((term for term in terms if term[0]), (set(), 0))


def _term(text: str, start: int) -> tuple[set[str], int]:
    if not (term := _TERM.match(text, start)) or term["name"] == "US":
        return set(), start
    name = term["name"].replace(".", "").replace(" ", "-")
    if name.lower() == "in" and re.match(r" \w", text[term.end() :]):  # "5 in each box"
        return set(), start
    # Case tells mW from MW, but not KM from km, and ML may be either.
    spellings = [name, name.lower(), name.upper()] if len(name) > 1 else [name]
    if len(name) > 2:
        spellings.append(name.lower().removesuffix("s"))
    known = [_MEANINGS[spelling] for spelling in spellings if spelling in _MEANINGS]
    meanings = set[str]().union(*(known if name.isupper() else known[:1]))
    in_words = {"sq": "2", "cu": "3"}.get((term["power"] or term["raised"] or "")[:2])
    power = term["exponent"] or in_words
    return {f"{one}^{power}" if power else one for one in meanings}, term.end()
