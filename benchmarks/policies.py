"""What a lead and a team do on recorded replies, and how much faster a replay is than a rerun.

python -m benchmarks.policies POOL

POOL is a file of two models' replies, in the form that benchmarks/tuning.py reads.
"""

import asyncio
import random
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import moot
from benchmarks.tuning import read_pool
from moot.evaluation.statistics import difference_interval
from moot.learned.tuned_policy import Design, Member
from moot.testing import ScriptedModel
from moot.tuning.pool import Pool
from moot.tuning.trials import Trials, TrialSet

ORDERS = 60
QUESTIONS = 500


async def table(path: Path, orders: int = ORDERS) -> dict[str, TrialSet]:
    pool = read_pool(path)
    first, second = pool.members
    one, other = (member.model.split("-")[0] for member in pool.members)
    halves = (with_calls(first, 3), with_calls(second, 3))
    designs = {
        f"{one}, vote of six": Design(members=(first,)),
        f"{other}, vote of six": Design(members=(second,)),
        f"{one}, lead of 2": Design(members=(first,), lead=2),
        "Both, six replies": Design(members=halves),
        "Both, lead of 2": Design(members=(first, second), lead=2),
    }
    return await replayed(pool, designs, orders)


def with_calls(member: Member, calls: int) -> Member:
    return member.model_copy(update={"calls": calls})


async def replayed(
    pool: Pool, designs: dict[str, Design], orders: int = ORDERS
) -> dict[str, TrialSet]:
    """Each design, over the same random orders of each question's replies."""
    dice, everything = random.Random(0), range(len(pool.questions))
    trials = {name: [[] for _ in everything] for name in designs}
    for _ in range(orders):
        shuffled = [
            replace(q, samples={key: dice.sample(s, len(s)) for key, s in q.samples.items()})
            for q in pool.questions
        ]
        in_this_order = Trials(replace(pool, questions=shuffled), orders=1)
        for name, design in designs.items():
            record = await in_this_order.run(design, everything)
            for so_far, latest in zip(trials[name], record.trials, strict=True):
                so_far += latest
    return {name: TrialSet(played) for name, played in trials.items()}


def replay_against_rerun(folder: Path) -> tuple[float, float]:
    """Seconds of CPU to re-decide a stored debate: by the graph from the store, and by replay."""
    working = "We take the numbers in turn, and add them up with care. " * 8
    model = ScriptedModel(lambda call: f"{working}The answer is {call.seed % 3}.")
    data = [{"question": f"What is {n} modulo 3?", "gold": n % 3} for n in range(QUESTIONS)]
    stored = {"method": "debate", "model": model, "cache": folder, "progress": False}
    moot.evaluate(data, out=folder / "first", **stored)
    moot.replay(folder / "first")  # Neither side's imports are timed.
    began = time.process_time()
    rerun = moot.evaluate(data, out=folder / "rerun", vote="all-rounds", **stored)
    middle = time.process_time()
    replayed = moot.replay(folder / "first", out=folder / "replayed", vote="all-rounds")
    ended = time.process_time()
    assert replayed.accuracy == rerun.accuracy and len(model.calls) == 6 * QUESTIONS
    return middle - began, ended - middle


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    records = asyncio.run(table(Path(sys.argv[1])))
    base = next(iter(records.values())).of("is_right")
    for name, record in records.items():
        gains = record.of("is_right") - base
        low, high = difference_interval(gains.tolist())
        print(
            f"| {name} | {100 * record.mean('is_right'):.1f} | {record.mean('calls'):.1f} | "
            f"{record.mean('cost'):,.0f} | {100 * gains.mean():+.1f} ± {50 * (high - low):.1f} |"
        )
    with TemporaryDirectory() as scratch:
        slow, quick = replay_against_rerun(Path(scratch))
    print(
        f"{QUESTIONS} debates: rerun {slow:.1f} s, replay {quick:.2f} s, {slow / quick:.0f} times"
    )
