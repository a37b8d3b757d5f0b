"""What a probe of hidden states adds to a tuned confidence, and what gathering them costs.

python -m benchmarks.probe confidence POOL [--embedder local:NAME] [--questions N]
python -m benchmarks.probe time [--embedder local:NAME]

POOL is a pool as in benchmarks/tuning.py, with each question and each reply's `text`. The embedder
reads every reply once, into a file that a later run goes on from. The pool is then split at random,
with the variations of one story on one side, tuned on half, and scored on the rest.
"""

import argparse
import asyncio
import gzip
import json
import random
import re
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import numpy as np
from scipy.sparse.csgraph import connected_components

import moot
from benchmarks.tuning import read_pool
from moot.evaluation.statistics import auc
from moot.files import read_lines
from moot.learned.probe import Probe
from moot.models import Model, resolve
from moot.nodes.intake import read_task
from moot.prompts import Prompts
from moot.settings import Settings
from moot.tuning import confidence
from moot.tuning.choice import Aim, validate
from moot.tuning.findings import calibrate
from moot.tuning.pool import Pool, Question, with_probe
from moot.tuning.trials import Trials

SPLITS = 30
MAX_ERRORS = (0.10, 0.15)
SAME_STORY = 0.5
"""Two questions tell one story if they share this much of their uncommon words."""


async def read_replies(rows: list[dict], embedder: Model, file: Path) -> dict[str, dict]:
    """Each question's hidden states, by model."""
    known = {line["id"]: line["vectors"] for line in read_lines(file)}
    file.parent.mkdir(parents=True, exist_ok=True)
    for row in (row for row in rows if row["id"] not in known):
        task = read_task({"question": row["question"]}, "auto")
        prompt = Prompts().messages("solve", **task, strategy=None, role=None, principles=None)
        known[row["id"]] = {
            model: await asyncio.gather(*(embedder.read(prompt, one["text"]) for one in replies))
            for model, replies in row["replies"].items()
        }
        with file.open("a", encoding="utf-8") as log:
            print(json.dumps({"id": row["id"], "vectors": known[row["id"]]}), file=log)
    return known


def stories(questions: list[str]) -> list[int]:
    words = [set(re.findall(r"[a-z]+", question.lower())) for question in questions]
    common = {
        word for word in set().union(*words) if sum(word in w for w in words) > len(words) / 8
    }
    words = [one - common for one in words]
    alike = [[len(a & b) >= SAME_STORY * min(len(a), len(b)) for b in words] for a in words]
    return connected_components(np.array(alike))[1].tolist()


def changed(question: Question, change) -> Question:
    """The question, with each sample changed by a function of its model, place and self."""
    samples = {
        key: [change(key[0], place, sample) for place, sample in enumerate(own)]
        for key, own in question.samples.items()
    }
    return replace(question, samples=samples)


def scored(pool: Pool, probe: Probe) -> Pool:
    def score(_, __, sample):
        return sample._replace(chance=probe.chance(sample.vectors))

    return replace(pool, questions=[changed(question, score) for question in pool.questions])


async def one_split(tuning: Pool, rest: Pool) -> dict[str, float]:
    found = await validate(Trials(tuning), Aim())
    record = await Trials(rest, orders=3).run(
        found.choice.chosen.design, range(len(rest.questions))
    )
    tried = [trial for orders in record.trials for trial in orders]
    right = np.array([trial.is_right for trial in tried], float)
    sure = confidence.confidences(calibrate(found, None)[0], tried)
    figures = {"AUC": auc(sure, right) or 0.5}
    for most in MAX_ERRORS:
        kept = sure >= calibrate(found, most)[0].threshold
        figures[f"kept at {most:.0%}"] = kept.mean()
        figures[f"broken at {most:.0%}"] = bool(kept.any() and 1 - right[kept].mean() > most)
    return figures


async def sharpen(path: Path, embedder: Model, count: int | None) -> None:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file][:count]
    cache = Path("runs", "probe", f"{path.name}-{embedder.identity[:8]}.jsonl")
    states, pool = await read_replies(rows, embedder, cache), read_pool(path)

    def with_states(question: Question) -> Question:
        own = states[question.key]
        return changed(question, lambda model, n, one: one._replace(vectors={"m": own[model][n]}))

    questions = list(map(with_states, pool.questions[:count]))
    story_of = stories([row["question"] for row in rows])
    print(f"{len(questions)} questions, of {len(set(story_of))} stories")
    results: dict[str, list[dict[str, float]]] = {"The votes alone": [], "With the probe": []}
    for seed in range(SPLITS):
        order = random.Random(seed).sample(sorted(set(story_of)), len(set(story_of)))
        sizes = np.cumsum([story_of.count(story) for story in order])
        first = set(order[: int(np.searchsorted(sizes, len(questions) / 2)) + 1])
        tuning, rest = (
            replace(
                pool,
                questions=[
                    q for q, s in zip(questions, story_of, strict=True) if (s in first) == side
                ],
            )
            for side in (True, False)
        )
        results["The votes alone"].append(await one_split(tuning, rest))
        probed, probe = with_probe(tuning, reads_all=True)
        results["With the probe"].append(await one_split(probed, scored(rest, probe)))
    for name, splits in results.items():
        print(name)
        for figure in splits[0]:
            values = [float(split[figure]) for split in splits]
            low, high = np.quantile(values, [0.025, 0.975])
            print(f"  {figure}: {fmean(values):.3f} (95% of splits: {low:.3f} to {high:.3f})")


def overhead(settings: dict) -> None:
    """The same replies, written with and without their hidden states, in turn."""

    def seconds(keep_vectors: bool) -> float:
        began, asked = time.perf_counter(), {"samples": 6, "max_tokens": 32, **settings}
        moot.ask(
            "Why do tides turn?", method="self-consistency", keep_vectors=keep_vectors, **asked
        )
        return time.perf_counter() - began

    seconds(False)  # Loading is not timed.
    ratios = [seconds(True) / seconds(False) for _ in range(7)]
    span = f"{min(ratios):.3f} to {max(ratios):.3f}"
    print(f"Gathering takes {median(ratios):.3f} times as long ({span})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=("confidence", "time"))
    parser.add_argument("pool", type=Path, nargs="?")
    parser.add_argument("--embedder", default="local:allenai/OLMo-2-0425-1B-Instruct")
    parser.add_argument("--questions", type=int)
    options = parser.parse_args()
    named = {"model": "reader", "models": {"reader": {"model": options.embedder, "dtype": "int8"}}}
    if options.job == "time":
        overhead(named)
    else:
        reader = resolve("reader", Settings.parse(named))
        asyncio.run(sharpen(options.pool, reader, options.questions))
