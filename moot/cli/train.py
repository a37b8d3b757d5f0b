"""The commands that learn from questions: `moot train` and `moot tune`."""

from typing import Any

from moot.cli.flags import Json
from moot.cli.runs import Data, default_folder
from moot.cli.terminal import out, plain, prints_to_stderr
from moot.settings import TuneSettings


def cmad(data: Data, as_json: Json = False, **flags: Any) -> None:
    """Learn the strategies that help CMAD's agents, with or without gold answers."""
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


def tune(data: Data, as_json: Json = False, **flags: Any) -> None:
    """Find the best way to spend calls on these questions, and how sure each answer is."""
    import moot

    settings = TuneSettings.parse(flags)
    folder = settings.out or default_folder(data, "policy")
    with prints_to_stderr():
        found = moot.tune(data, **{**settings.given(), "out": folder})
    if as_json:
        print(found.model_dump_json())
        return
    for name, figures in (("Policy", found.policy), ("Baseline", found.baseline)):
        spent = figures.cost
        cost = f"{spent:,.0f} tokens" if found.unit == "tokens" else f"cost {spent:.3g}"
        right = "" if figures.accuracy is None else f"{figures.accuracy:.1%} right, "
        out.print(plain(f"{name}: {figures.description}"))
        out.print(plain(f"  {right}{figures.calls:.1f} calls, {cost} a question", "dim"))
    out.print(plain(found.verdict, "bold"))
    if found.embedders:
        out.print(plain(f"Its confidence reads each reply with {' and '.join(found.embedders)}."))
    closing = (
        f"The figures are of tuning as a whole, cross-validated on {found.n:,} questions.\n"
        f"Use it with --policy {folder}. For plots: moot report {folder}"
    )
    out.print(plain(closing), soft_wrap=True)


def _show(training: Any, as_json: bool) -> None:
    if as_json:
        print(training.model_dump_json())
        return
    closing = f"For plots: moot report {training.folder}"
    if training.next_stage:
        closing = f"Next, run the same command with --stage {training.next_stage}."
    out.print(plain(f"{training.summary()}\n{closing}".strip()), soft_wrap=True)
