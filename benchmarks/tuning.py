"""Does `moot tune` choose well, and tell the truth about it? This replays recorded replies.

python benchmarks/tuning.py POOLS [SPLITS]

POOLS is a folder of gzipped JSON Lines files. A line has a question's `id`, `gold` and
`input_tokens`, and `replies`: for each model, a list of `answer` and `output_tokens`. Each pool is
split at random, tuned on 100 questions and scored on the rest. Cost is tokens.
"""

import asyncio
import gzip
import json
import random
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from moot.answers.equivalence import are_correct, group
from moot.bridge import run_sync
from moot.learned.tuned_policy import Member
from moot.tuning import confidence
from moot.tuning.candidates import standings
from moot.tuning.choice import Aim, validate
from moot.tuning.findings import calibrate
from moot.tuning.pool import Pool, Question, Sample
from moot.tuning.trials import Trials

TUNED_ON = 100
SAMPLES = 6
MAX_ERRORS = (0.05, 0.15)
SMALL = (
    *("Meta-Llama-3.1-8B-Instruct", "Qwen2-7B-Instruct", "gemma-2-9b-it"),
    *("Phi-3.5-mini-instruct", "Yi-1.5-9B-Chat"),
)


def read_pool(path: Path, models: tuple[str, ...] = ()) -> Pool:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    models = models or tuple(rows[0]["replies"])
    members = [Member(model=m, calls=min(SAMPLES, len(rows[0]["replies"][m]))) for m in models]
    return Pool([_question(row, models) for row in rows], members)


def _question(row: dict, models: tuple[str, ...]) -> Question:
    replies = {model: row["replies"][model][:SAMPLES] for model in models}
    answers = list({reply["answer"] for given in replies.values() for reply in given} - {None})
    is_normalised = "question" not in row
    numbers = range(len(answers)) if is_normalised else group(sorted(answers))
    groups = dict(zip(sorted(answers), numbers, strict=True))
    marks = {} if is_normalised else run_sync(are_correct(answers, [row["gold"]]))

    def sample(reply: dict) -> Sample:
        answer = reply["answer"]
        right = answer == row["gold"] if is_normalised else marks.get(answer, False)
        tokens = reply.get("input_tokens", row["input_tokens"]) + reply["output_tokens"]
        return Sample(answer, groups.get(answer), right, tokens)

    samples = {(model, None): list(map(sample, given)) for model, given in replies.items()}
    return Question(row["id"], samples)


def calibration_error(sure: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error, over ten bins."""
    bins = np.minimum((sure * 10).astype(int), 9)
    return sum(abs((sure - right)[bins == n].sum()) for n in range(10)) / len(sure)


async def one_split(whole: Trials, seed: int, goal: str, calls: float | None) -> dict[str, float]:
    pool = whole.pool
    order = random.Random(seed).sample(range(len(pool.questions)), len(pool.questions))
    trials = Trials(replace(pool, questions=[pool.questions[n] for n in order[:TUNED_ON]]))
    best = (await standings(trials, range(TUNED_ON)))[0]
    found = await validate(trials, Aim(goal, calls and calls * best.cost))
    tuned = await whole.run(found.choice.chosen.design, order[TUNED_ON:])
    base = await whole.run(found.choice.baseline.design, order[TUNED_ON:])

    tried = [trial for orders in tuned.trials for trial in orders]
    right = np.array([trial.is_right for trial in tried], float)
    sure = confidence.confidences(calibrate(found, None)[0], tried)
    figures = {
        "baseline": 100 * base.mean("is_right"),
        "gain": 100 * (tuned.mean("is_right") - base.mean("is_right")),
        "estimate": 100 * (found.tuned.mean("is_right") - found.baseline.mean("is_right")),
        "cost": tuned.mean("cost") / base.mean("cost"),
        "confidence": calibration_error(sure, right),
        "agreement": calibration_error(np.array([trial.agreement for trial in tried]), right),
    }
    for most in MAX_ERRORS:
        kept = sure >= calibrate(found, most)[0].threshold
        figures[f"coverage {most}"] = kept.mean()
        figures[f"broken {most}"] = bool(kept.any() and 1 - right[kept].mean() > most)
    return figures


async def row(name: str, pool: Pool, splits: int, goal: str = "accuracy", calls: int = 0) -> None:
    whole = Trials(pool, orders=3)
    results = [await one_split(whole, seed, goal, calls or None) for seed in range(splits)]
    mean = {key: fmean(result[key] for result in results) for key in results[0]}
    cells = [
        name,
        f"{mean['baseline']:.1f}",
        f"{mean['gain']:+.1f}",
        f"{mean['estimate']:+.1f}",
        f"{mean['cost']:.2f} ({max(result['cost'] for result in results):.2f})",
        f"{mean['confidence']:.3f} / {mean['agreement']:.3f}",
        *(f"{mean[f'coverage {e}']:.0%}, {mean[f'broken {e}'] * splits:.0f}" for e in MAX_ERRORS),
    ]
    print("|", " | ".join(cells), "|", flush=True)


def synthetic(questions: int) -> Pool:
    """Eight members of 55 to 69%, who share each question's difficulty and its likely errors."""
    dice = random.Random(0)
    members = [Member(model=f"m{n}", calls=SAMPLES) for n in range(8)]

    def sample(chance: float, cost: float) -> Sample:
        answer = 0 if dice.random() < chance else dice.choice([1, 1, 2, 3, 4, 5])
        return Sample(str(answer), answer, answer == 0, cost)

    def question(key: int) -> Question:
        ease = dice.uniform(-0.4, 0.4)
        replies = {
            (member.model, None): [sample(0.55 + n / 50 + ease, 100 + 40 * n) for _ in range(6)]
            for n, member in enumerate(members)
        }
        return Question(str(key), replies)

    return Pool([question(key) for key in range(questions)], members)


async def seconds_to_choose(questions: int) -> float:
    trials, began = Trials(synthetic(questions)), time.process_time()
    calibrate(await validate(trials, Aim()), 0.05)
    return time.process_time() - began


async def main(pools: list[Path], splits: int) -> None:
    heads = ["Pool", "Baseline", "Gain", "Own estimate", "Cost (most)", "Calibration / agreement's"]
    print("|", " | ".join([*heads, *(f"Covered, broken at {e:.0%}" for e in MAX_ERRORS)]), "|")
    for path in pools:
        name, pool = path.name.partition(".")[0], read_pool(path)
        await row(name, pool, splits)
        await row(f"{name}, `--goal cost`", pool, splits, goal="cost")
        if pool.members[0].calls == 1:
            await row(f"{name}, three calls", pool, splits, calls=3)
        else:
            await row(f"{name}, first model", read_pool(path, (pool.members[0].model,)), splits)
        if name == "gsm8k":
            await row("gsm8k, 9B or fewer, three calls", read_pool(path, SMALL), splits, calls=3)
    small, large = await seconds_to_choose(1000), await seconds_to_choose(10_000)
    print(
        f"8 members: {small:.1f} s for 1,000 questions, {large / small:.1f} times that for 10,000"
    )


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    asyncio.run(
        main(sorted(Path(sys.argv[1]).glob("*.jsonl.gz")), int(sys.argv[2]) if sys.argv[2:] else 30)
    )
