"""What a probe of hidden states adds to a tuned confidence, and what gathering them costs.

python -m benchmarks.probe confidence POOL [--embedder local:NAME] [--questions N]
python -m benchmarks.probe time [--embedder local:NAME]

POOL is a pool as in benchmarks/tuning.py, with each question and each reply's `text`. The embedder
reads every reply once, into a file that a later run goes on from. The pool is then split at random,
with the variations of one story on one side, tuned on half, and scored on the rest. Each figure is
the mean of the splits, and its interval comes from resampling the splits and the stories.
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
from statistics import median
from typing import NamedTuple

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

SPLITS, RESAMPLES = 30, 400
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


class HeldOut(NamedTuple):
    """What one split's policy did on the questions that it was not tuned on: a line for each."""

    stories: np.ndarray
    sure: np.ndarray
    right: np.ndarray
    thresholds: list[float]

    def figures(self, copies: np.ndarray) -> list[float]:
        """The AUC, and the share kept under each bound, with so many copies of each story."""
        sure, right = (one.repeat(copies[self.stories], axis=0) for one in (self.sure, self.right))
        return [auc(sure, right) or 0.5, *((sure >= least).mean() for least in self.thresholds)]

    def errors(self) -> list[np.ndarray]:
        """Under each bound, whether each answer that was kept is wrong."""
        return [~self.right[self.sure >= least] for least in self.thresholds]


async def one_split(tuning: Pool, rest: Pool, story_of: dict[str, int]) -> HeldOut:
    found = await validate(Trials(tuning), Aim())
    design, everything = found.choice.chosen.design, range(len(rest.questions))
    record = await Trials(rest, orders=3).run(design, everything)
    calibration, _ = calibrate(found, None)
    return HeldOut(
        stories=np.array([story_of[question.key] for question in rest.questions]),
        sure=np.array([confidence.confidences(calibration, one) for one in record.trials]),
        right=record.each("is_right").astype(bool),
        thresholds=[calibrate(found, most)[0].threshold for most in MAX_ERRORS],
    )


def halves(pool: Pool, story_of: dict[str, int], seed: int) -> tuple[Pool, Pool]:
    """The questions in two halves that share no story."""
    told = list(story_of.values())
    order = random.Random(seed).sample(sorted(set(told)), len(set(told)))
    sizes = np.cumsum([told.count(story) for story in order])
    first = set(order[: int(np.searchsorted(sizes, len(told) / 2)) + 1])
    inside = [one for one in pool.questions if story_of[one.key] in first]
    outside = [one for one in pool.questions if story_of[one.key] not in first]
    return replace(pool, questions=inside), replace(pool, questions=outside)


def publish(arms: dict[str, list[HeldOut]], story_count: int) -> None:
    dice, evenly = np.random.default_rng(0), np.full(story_count, 1 / story_count)
    samples = [(np.arange(SPLITS), np.ones(story_count, int))] + [
        (dice.integers(SPLITS, size=SPLITS), dice.multinomial(story_count, evenly))
        for _ in range(RESAMPLES)
    ]
    figures = {
        name: np.mean([[splits[n].figures(copies) for n in drawn] for drawn, copies in samples], 1)
        for name, splits in arms.items()
    }
    without, with_it = figures.values()
    print("AUC, and the share kept at each of", MAX_ERRORS)
    for name, (seen, *resampled) in (figures | {"The gain": with_it - without}).items():
        spans = zip(seen, *np.quantile(resampled, [0.025, 0.975], axis=0), strict=True)
        print(f"{name}:", "; ".join("{:.3f} ({:.3f} to {:.3f})".format(*span) for span in spans))
    for name, splits in arms.items():
        for most, *errors in zip(MAX_ERRORS, *(split.errors() for split in splits), strict=True):
            kept = [one for one in errors if len(one)]
            wrong = np.concatenate(kept).mean() if kept else 0
            broken = sum(one.mean() > most for one in kept)
            print(f"{name}, at {most}: {len(kept)} splits kept any, {broken} broke the bound,")
            print(f"  and {wrong:.1%} of all that were kept are wrong")


async def sharpen(path: Path, embedder: Model, count: int | None) -> None:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file][:count]
    cache = Path("runs", "probe", f"{path.name}-{embedder.identity[:8]}.jsonl")
    states, pool = await read_replies(rows, embedder, cache), read_pool(path)

    def with_states(question: Question) -> Question:
        own = states[question.key]
        return changed(question, lambda model, n, one: one._replace(vectors={"m": own[model][n]}))

    pool = replace(pool, questions=list(map(with_states, pool.questions[:count])))
    told = stories([row["question"] for row in rows])
    story_of = {row["id"]: story for row, story in zip(rows, told, strict=True)}
    print(f"{len(rows)} questions, of {len(set(told))} stories")
    alone, probed = [], []
    for seed in range(SPLITS):
        tuning, rest = halves(pool, story_of, seed)
        alone.append(await one_split(tuning, rest, story_of))
        tuning, probe = with_probe(tuning, reads_all=True)
        probed.append(await one_split(tuning, scored(rest, probe), story_of))
    publish({"The votes alone": alone, "With the probe": probed}, len(set(told)))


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
