"""`moot train cmad` and `moot train mlc`."""

from typing import Any

from moot.cli.flags import Json
from moot.cli.runs import Data
from moot.cli.terminal import out, plain, prints_to_stderr


def cmad(data: Data, as_json: Json = False, **flags: Any) -> None:
    """Train CMAD's strategy generator on its own debates, with no labels."""
    import moot

    with prints_to_stderr():
        training = moot.train_cmad(data, **flags)
    _show(training, as_json)


def mlc(data: Data, as_json: Json = False, **flags: Any) -> None:
    """Train a team's roles by multi-agent reinforcement learning."""
    import moot

    with prints_to_stderr():
        training = moot.train_mlc(data, **flags)
    _show(training, as_json)


def _show(training: Any, as_json: bool) -> None:
    if as_json:
        print(training.model_dump_json())
        return
    closing = f"For plots: moot report {training.folder}"
    if training.next_stage:
        closing = f"Next, run the same command with --stage {training.next_stage}."
    out.print(plain(f"{training.summary()}\n{closing}".strip()), soft_wrap=True)
