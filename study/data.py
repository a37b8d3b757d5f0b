"""The studies' questions: Moot's benchmarks, generated sums, and BANKING77's tickets."""

import random
from pathlib import Path

from moot import Problem
from moot.data import load
from study.design import Questions


def problems(questions: Questions, folder: Path | None) -> list[Problem]:
    if questions.data == "sums":
        found = sums(questions.split, questions.stop)
    elif questions.data == "banking77":
        found = _tickets(questions.split, folder, questions.stop)
    else:
        found = load(questions.data, split=questions.split, limit=questions.stop, data_dir=folder)
    return found[questions.start :]


def labels(questions: Questions, folder: Path | None) -> list[str]:
    if questions.data != "banking77":
        return []
    return sorted({str(ticket.gold) for ticket in _tickets("train", folder)})


def sums(split: str, count: int) -> list[Problem]:
    """Sums of seven two-digit numbers."""
    dice, found = random.Random(split), []
    for number in range(count):
        *most, last = terms = [dice.randint(10, 99) for _ in range(7)]
        question = f"What is the sum of {', '.join(map(str, most))} and {last}?"
        found.append(Problem(id=f"{split}-{number}", question=question, gold=str(sum(terms))))
    return found


def _tickets(split: str, folder: Path | None, limit: int | None = None) -> list[Problem]:
    if folder is None:
        raise SystemExit("Give --data-dir, a folder with banking77/train.csv and test.csv.")
    columns = {"question": "text", "gold": "category"}
    return load(folder / "banking77" / f"{split}.csv", columns=columns, limit=limit)
