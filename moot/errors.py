"""Moot's errors. Each message names the cause and, where there is one, the fix."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec

REPLACED = {"adaptive": "lead", "quorum": "lead"}
"""What to suggest for a name that is gone, where spelling would mislead."""


class MootError(Exception):
    """Base of every error that Moot raises on purpose."""


class InputError(MootError, ValueError):
    """A question, setting or file cannot be used. The command exits with status 2."""


class OwnCodeError(InputError):
    """A function of the user's raised. A server's client is not told what."""


class MissingExtraError(InputError):
    """An optional dependency is not installed."""


class ModelSetupError(MootError):
    """A key, model name or address is wrong, so every further call would fail too."""


class CallError(MootError):
    """One model call failed, after its retries."""


class UnreachableError(CallError):
    """A model's server is absent, down, or asks for too long a wait: any other call would fail."""


class FilteredError(CallError):
    """A service's content filter refuses this prompt, and will do so every time."""


class ContextOverflowError(CallError):
    """A prompt does not fit the model's context window."""


class StoreError(MootError):
    """The store of calls is damaged or its disk is full. No model is at fault."""


class DebateError(MootError):
    """Every agent of a round failed."""


class NoServerError(DebateError):
    """Every agent of a round failed, because no server could be reached."""


class RefusedError(DebateError):
    """Every agent's prompt was refused, as filtered or too long, and always would be."""


class BudgetError(MootError):
    """A budget ran out: a debate's before its first reply, or a whole run's."""


class TrainingError(MootError):
    """Training cannot go on. What was saved before it stopped is intact."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a name that is not among the known ones, pointing at the nearest."""
    options = sorted(known)
    nearest = get_close_matches(name, options, n=1, cutoff=0.6 if len(options) <= 15 else 0)
    nearest = [REPLACED[name]] if REPLACED.get(name) in options else nearest
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = f" Choose from: {', '.join(options)}." if 0 < len(options) <= 15 else ""
    return InputError(f"Unknown {kind} {name!r}.{hint}{listing}")


def require(extra: str, *modules: str) -> None:
    """Check that an extra's modules are installed, without importing them."""
    for module in modules:
        if find_spec(module) is None:
            raise MissingExtraError(
                f"This needs {module}, from Moot's {extra!r} extra. "
                f'In your copy of Moot, run: pip install ".[{extra}]"'
            )
