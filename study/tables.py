"""Recompute the tables of docs/measurements.md from study/results, with no model.

python -m study.tables
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from moot.evaluation.statistics import accuracy_interval, difference_interval
from study import records
from study.design import STEPS, TEAM
from study.records import Arm, Line

PAGE = Path(__file__).parents[1] / "docs" / "measurements.md"


def histories() -> str:
    arms = _arms("rounds")
    return _rounds({name: arms[name] for name in ("debate-fresh", "debate-chat")})


def rounds() -> str:
    return _rounds(_arms("rounds"))


def study() -> str:
    votes = _arms("votes")
    return _compared(votes, _best_vote(votes))


def debates() -> str:
    votes = _arms("votes")
    best = _best_vote(votes)
    return _compared({best: votes[best]} | _arms("debates"), best)


def members() -> str:
    """What the mixed team's second round does to each model's replies."""
    questions, lines = _arms("debates")["debate"].values(), []
    for model in TEAM:
        first, second = (
            [_right(_written_by(model, question.round(number))) for question in questions]
            for number in (1, 2)
        )
        change = [after - before for before, after in zip(first, second, strict=True)]
        lines.append(
            [f"`{model}`", f"{fmean(first):.1%}", f"{fmean(second):.1%}", _points(change, 1)]
        )
    return _markdown(
        ["Model", "Replies right in round 1", "In round 2", "Change, in points"], lines
    )


def int8() -> str:
    votes, lines = _arms("votes"), []
    for name, arm in _arms("bfloat16").items():
        wide, narrow = _on_shared_questions({"bfloat16": arm, "int8": votes[name]}).values()
        accuracies = _accuracy(_grades(wide)), _accuracy(_grades(narrow))
        lines.append([f"`{name}`", *accuracies, _against(narrow, wide)])
    return _markdown(["Arm", "bfloat16", "int8", "Change, in points"], lines)


def learning(step: str, results: Path | None = None) -> str:
    """A step's arms, each against the vote and the debate on its own questions."""
    arms = _arms(step, results)
    baselines = [name for name in ("vote", "debate") if name in arms]
    heading = ["Arm", "Questions", "Accuracy (95% interval)"]
    heading += [f"Against `{baseline}`" for baseline in baselines]
    lines = [
        [
            *(f"`{name}`", str(len(arm)), _accuracy(_grades(arm))),
            *("" if name == other else _against(arm, arms[other]) for other in baselines),
            *(_first_replies(arm), f"{fmean(one.tokens for one in arm.values()):,.0f}"),
        ]
        for name, arm in arms.items()
    ]
    return _markdown([*heading, "First replies right", "Tokens"], lines)


TABLES = {table.__name__: table for table in (study, debates, members, int8, histories, rounds)}
TABLES |= {step: partial(learning, step) for step in ("sums", "banking77", "svamp")}


def updated(page: str) -> str:
    """The page, with each table rewritten below the comment that names it."""
    return re.sub(
        r"(<!-- table: (\w+) -->\n)(?:\|.*\n)*", lambda found: found[1] + TABLES[found[2]](), page
    )


def _arms(step: str, results: Path | None = None) -> dict[str, Arm]:
    """Those that have run."""
    paths = {name: records.path_of(step, name, results) for name in STEPS[step].arms}
    return {name: records.read(path) for name, path in paths.items() if path.exists()}


def _on_shared_questions(arms: dict[str, Arm]) -> dict[str, Arm]:
    """An arm that ran with `--questions` shortens the others, so that the lines compare."""
    shared = sorted(set.intersection(*map(set, arms.values())))
    return {name: {id: arm[id] for id in shared} for name, arm in arms.items()}


def _best_vote(votes: dict[str, Arm]) -> str:
    return max((f"{model}-vote" for model in TEAM), key=lambda name: sum(_grades(votes[name])))


def _compared(arms: dict[str, Arm], best: str) -> str:
    arms = _on_shared_questions(arms)
    heading = [
        f"On {len(arms[best])} questions",
        *("Accuracy (95% interval)", f"Against `{best}`", "Tokens", "Not deferred"),
    ]
    lines = [
        [
            *(f"`{name}`", _accuracy(_grades(arm))),
            "" if name == best else _against(arm, arms[best]),
            *(f"{fmean(one.tokens for one in arm.values()):,.0f}", _kept(arm)),
        ]
        for name, arm in arms.items()
    ]
    if not any(map(_kept, arms.values())):
        return _markdown(heading[:-1], [line[:-1] for line in lines])
    return _markdown(heading, lines)


def _rounds(arms: dict[str, Arm]) -> str:
    arms = _on_shared_questions(arms)
    heading = [
        f"On {min(map(len, arms.values()))} questions",
        *("Replies right in round 1", "In round 2", "Change, in points"),
        *("Vote after round 1", "Final answer", "Tokens"),
    ]
    return _markdown(heading, [[f"`{name}`", *_by_round(arm)] for name, arm in arms.items()])


def _grades(arm: Arm) -> list[int]:
    return [question.outcome.correct for question in arm.values()]


def _accuracy(grades: Sequence[int]) -> str:
    low, high = accuracy_interval(fmean(grades), len(grades))
    return f"{fmean(grades):.1%} ({100 * low:.0f} to {100 * high:.0f})"


def _against(arm: Arm, other: Arm) -> str:
    shared = arm.keys() & other.keys()
    return _points([arm[id].outcome.correct - other[id].outcome.correct for id in shared], 1)


def _first_replies(arm: Arm) -> str:
    replies = [turn for question in arm.values() for turn in question.round(1)]
    return f"{_right(replies):.0%}" if replies else ""


def _kept(arm: Arm) -> str:
    """The share of answers that were not deferred, and the error among those."""
    kept = [question.outcome for question in arm.values() if not question.outcome.deferred]
    if len(kept) == len(arm):
        return ""
    return f"{len(kept) / len(arm):.0%}, {1 - _right(kept):.0%} wrong" if kept else "0%"


def _by_round(arm: Arm) -> list[str]:
    """A debate that ended after one round counts that round twice."""
    questions = list(arm.values())
    first = [_right(question.round(1)) for question in questions]
    second = [_right(question.round(2) or question.round(1)) for question in questions]
    change = [after - before for before, after in zip(first, second, strict=True)]
    had_second = any(question.round(2) for question in questions)
    return [
        f"{fmean(first):.0%}",
        *([f"{fmean(second):.0%}", _points(change)] if had_second else ["", ""]),
        f"{fmean(_vote(question.round(1)) for question in questions):.0%}",
        f"{_right([question.outcome for question in questions]):.0%}",
        f"{fmean(one.tokens for one in questions):,.0f}",
    ]


def _written_by(model: str, turns: Sequence[Line]) -> list[Line]:
    """Agents take the team's models in turn."""
    return [turn for turn in turns if TEAM[(turn.agent - 1) % len(TEAM)] == model]


def _right(lines: Sequence[Line]) -> float:
    return fmean(line.correct for line in lines)


def _vote(turns: Sequence[Line]) -> int:
    """Whether the commonest answer is right. A tie goes to the lowest agent, as in Moot."""
    by_agent = sorted(turns, key=lambda turn: turn.agent)
    ballots = Counter(
        (turn.correct, "" if turn.correct else turn.answer) for turn in by_agent if turn.answer
    )
    return max(ballots, key=ballots.__getitem__, default=(0, ""))[0]


def _points(differences: Sequence[float], decimals: int = 0) -> str:
    shares = (fmean(differences), *difference_interval(differences))
    mean, low, high = (_signed(100 * share, decimals) for share in shares)
    return f"{mean} ({low} to {high})"


def _signed(points: float, decimals: int) -> str:
    if round(points, decimals) == 0:
        return "0"
    return f"{points:+.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def _markdown(heading: list[str], lines: list[list[str]]) -> str:
    return "".join(
        f"| {' | '.join(line)} |\n" for line in [heading, ["---"] * len(heading), *lines]
    )


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text("utf-8")), "utf-8")
