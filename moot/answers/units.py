"""Units of measure and of money, however they are spelled. They are never converted."""

import re
from dataclasses import dataclass

CURRENCY_SIGNS = "$€£¥₹₩₽₺₪₫₱₦฿"

# Each entry is a symbol, then its other spellings. A spelling in two entries can mean either.
_METRIC = """m metre meter, g gram gramme, s sec second, L l litre liter, V volt, A amp ampere,
    N newton, W watt, Wh, J joule, Pa pascal, Hz hz hertz, Ω ohm, mol mole, M molar, K kelvin, eV,
    cal calorie, B byte, bit, bps, F farad, C coulomb, T tesla, bar, H henry,
    Wb weber, Bq becquerel, Gy, Sv sievert, lm lumen, lx lux, Ah, Da dalton"""
_PREFIXES = "k kilo, c centi, d deci, h hecto, m milli, μ µ u micro, n nano, p pico, M mega, G giga"
_MONEY = """USD $ dollar buck, CAD $ dollar, AUD $ dollar, MXN $ peso, EUR € euro, GBP £ pound,
    JPY ¥ yen 円, CNY ¥ yuan RMB 元, INR ₹ rs rupee, KRW ₩, RUB ₽ rouble ruble, CHF franc,
    TRY ₺ lira, ILS ₪ shekel, VND ₫, PHP ₱ peso, NGN ₦ naira, THB ฿ baht, ¢ cent, pence"""
_CALENDAR = "day, wk week, month, yr year, decade"
_OTHER = """inch in inches, ft foot feet, yd yard, mi mile, light-year, acre, ha hectare, lb pound,
    oz ounce, ton tonne, kg kilo, gal gallon, qt quart, pint, cup, tsp teaspoon, tbsp tablespoon,
    h hr hour, min minute, rad radian, °C ° degree C celsius centigrade, °F ° degree F fahrenheit,
    km/h kph kmph, mi/h mph, knot, rpm, atm, psi, mmHg, dB decibel, ppm, hp horsepower, px pixel,
    kB KB, TB terabyte"""


def _entries(table: str) -> list[list[str]]:
    return [entry.split() for entry in table.split(",")]


def _meanings() -> dict[str, set[str]]:
    entries = _entries(",".join([_METRIC, _MONEY, _CALENDAR, _OTHER]))
    entries += [
        [prefix + name for prefix in prefixes for name in names]
        for prefixes in _entries(_PREFIXES)
        for names in _entries(_METRIC)
    ]
    meanings: dict[str, set[str]] = {}
    for names in entries:
        for name in names:
            meanings.setdefault(name, set()).add(names[0])
    return meanings


_MEANINGS = _meanings()
_MONEY_CODES = {names[0] for names in _entries(_MONEY)}
_PERIODS = {names[0] for names in _entries(_CALENDAR)}
_TERM = re.compile(
    rf"""[ (]* (?:(?P<power>square|sq\.?|cubic|cu\.?)\ )?
    (?:(?:degrees?\ |°\ ?)(?=[CF]\b|[CcFf][ea][lnh]))?
    (?P<name>light-years?|[^\W\d_]+|[°¢{CURRENCY_SIGNS}]) (?!-[a-z])
    (?:\ ?\^\ ?\{{?(?P<exponent>-?\d)\}}?|\ (?P<raised>squared|cubed))?""",
    re.VERBOSE,
)
_JOINT = re.compile(r"(?P<per> ?/| per | an? (?=hour))|[·⋅]|-| (?=[a-zA-Z]{1,3}\b)")


@dataclass(frozen=True)
class Unit:
    text: str = ""
    meanings: frozenset[str] = frozenset()
    """A pound is a weight or money. No unit at all has no meaning, and agrees with any."""

    def agrees(self, other: "Unit") -> bool:
        return not (self.meanings and other.meanings) or bool(self.meanings & other.meanings)


NO_UNIT = Unit()


def unit_at(text: str) -> Unit:
    """The unit that a text opens with: `km per hour` of ` km per hour at most`, not ` apples`."""
    meanings, end = _term(text, 0)
    while meanings and (joint := _JOINT.match(text, end)):
        further, further_end = _term(text, joint.end())
        # "$5 an hour" and "3 km per day" answer the same questions as "$5" and "3 km".
        if not further or further & _PERIODS or meanings & _MONEY_CODES:
            break
        sign = "/" if joint["per"] else "·"
        meanings = {re.sub(r"·(\w+)\^-", r"/\1^", a + sign + b) for a in meanings for b in further}
        meanings, end = {meaning.removesuffix("^1") for meaning in meanings}, further_end
    return Unit(text[:end].strip(" ("), frozenset(meanings)) if meanings else NO_UNIT


def _term(text: str, start: int) -> tuple[set[str], int]:
    if not (term := _TERM.match(text, start)):
        return set(), start
    name = term["name"]
    if name.lower() == "in" and re.match(r" \w", text[term.end() :]):  # "5 in each box"
        return set(), start
    # Case tells mW from MW, but not KM from km.
    spellings = [name, name.lower(), name.upper()] if len(name) > 1 else [name]
    spellings += [name.lower().removesuffix("s")] if len(name) > 2 else []
    known = (_MEANINGS[spelling] for spelling in spellings if spelling in _MEANINGS)
    in_words = {"sq": "2", "cu": "3"}.get((term["power"] or term["raised"] or "")[:2])
    power = term["exponent"] or in_words
    return {f"{one}^{power}" if power else one for one in next(known, ())}, term.end()
