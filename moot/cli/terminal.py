"""Print to the terminal without interpreting markup or control codes in the text."""

import re
import sys
from contextlib import AbstractContextManager, redirect_stdout
from functools import cache

from rich.console import Console
from rich.text import Text

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

out = Console(highlight=False)
err = Console(highlight=False, stderr=True)


def plain(text: str, style: str = "") -> Text:
    """Return text that prints literally, with its control codes escaped."""
    shown = CONTROL.sub(lambda code: ascii(code[0])[1:-1], text.replace("\r\n", "\n"))
    return Text(shown, style)


def prints_to_stderr() -> AbstractContextManager[object]:
    """Redirect `print` to standard error, so that standard output holds only the result."""
    return redirect_stdout(sys.stderr)


def fail(message: str) -> None:
    err.print(Text("Error: ", "bold red") + plain(message), soft_wrap=True)


@cache
def warn(message: str) -> None:
    """Print a warning, once for each message."""
    err.print(Text("Warning: ", "bold yellow") + plain(message), soft_wrap=True)
