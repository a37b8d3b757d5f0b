"""The process that runs math-verify: a line of JSON in, `True` or `False` out.

It ends when its parent closes the pipe or dies, and when a request outlasts its deadline.
"""

import faulthandler
import json
import re
import signal
import sys
from contextlib import suppress
from functools import lru_cache
from typing import Any

import sympy
from math_verify import LatexExtractionConfig, parse, verify
from sympy.parsing import sympy_parser

MEMORY_BYTES = 1 << 30


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on.
    refuse_code()
    limit_memory()
    for line in sys.stdin:
        seconds, expressions = json.loads(line)
        # This watchdog needs no GIL, so it fires even in the middle of one huge multiplication.
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            verdict = are_equal(*expressions) if expressions[1:] else can_evaluate(*expressions)
        except Exception:  # What cannot be read equals nothing.
            verdict = False
        faulthandler.cancel_dump_traceback_later()
        print(verdict, flush=True)


def refuse_code() -> None:
    """Stop SymPy from passing anything but a single name or numeral to `eval`."""
    to_code = sympy_parser.stringify_expr

    def atoms_only(source: str, *args: Any) -> Any:
        if not re.fullmatch(r"\w+|[-+]?[\d./]+(?:[eE][-+]?\d+)?", source):
            raise ValueError("Only names and numerals are evaluated.")
        return to_code(source, *args)

    sympy_parser.stringify_expr = atoms_only


def limit_memory() -> None:
    if sys.platform != "win32":  # There, the deadline alone bounds it.
        import resource

        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))


@lru_cache(maxsize=1024)
def read(latex: str) -> Any:
    """Parse with the LaTeX grammar only: math-verify's parser for plain expressions uses `eval`."""
    config = [LatexExtractionConfig(boxed_match_priority=0)]
    source = "\\boxed{" + latex.replace("%", r"\%").replace("°", r"^\circ") + "}"
    return parse(source, config, "no_fallback", "first_match", parsing_timeout=None)[0]


def can_evaluate(latex: str) -> bool:
    if isinstance(expression := read(latex), sympy.Expr):
        expression.doit()
    return True


def are_equal(a: str, b: str) -> bool:
    x, y = read(a), read(b)
    if ("=" in a) != ("=" in b) and (is_implicit_equation(x) or is_implicit_equation(y)):
        return False
    if "%" not in a + b and are_far_apart(x, y):
        return False
    # verify is not symmetric: it accepts an equation for its value, say, in one direction only.
    return any(
        verify(*pair, numeric_precision=100, timeout_seconds=None) for pair in [(x, y), (y, x)]
    )


def is_implicit_equation(x: Any) -> bool:
    """Whether it is an equation like `2x + y = 0`, which math-verify would take for 0."""
    return isinstance(x, sympy.Eq) and x.lhs.is_Add and bool(x.lhs.free_symbols)


def are_far_apart(x: Any, y: Any) -> bool:
    """Whether two numbers differ in relative terms. To math-verify, all tiny numbers are equal."""
    if not all(isinstance(value, sympy.Expr) and value.is_number for value in (x, y)):
        return False
    with suppress(ArithmeticError, TypeError):  # An exact zero in disguise, or an infinity.
        u, v = (value.doit().evalf(30, strict=True) for value in (x, y))
        return bool(abs(u - v) > max(abs(u), abs(v)) * 1e-5)
    return False


if __name__ == "__main__":
    serve()
