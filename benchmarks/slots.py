"""How busy an evaluation keeps its slots, with storing and grading on, against bare LangGraph.

python -m benchmarks.slots [--debates 600] [--concurrency 64 256] [--repeats 3]

A server in another process takes 0.25 to 0.75 s a call. The figure is the time that it spent
holding calls, over the slots times the time from its first call to its last. Both sides debate
with three agents for two rounds, in turn, and the median of the repeats is given. The bare debate
stores, reads and grades nothing.

It then gives the time to one answer: a full vote of six, against the same with a lead of 2.
"""

import argparse
import asyncio
import multiprocessing
import operator
import random
import tempfile
import time
from collections.abc import Callable
from statistics import fmean, median
from typing import Annotated, Any, TypedDict

from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

import moot
from benchmarks.stub import Stub

AGENTS, ROUNDS = 3, 2
WORKING = "Taking a number from itself leaves nothing, and then four is added. " * 4


def reply(_: str, chance: random.Random) -> str:
    return f"{WORKING}The answer is {chance.choice([3, 4, 4])}."


class Bare(TypedDict):
    question: str
    replies: Annotated[list[str], operator.add]


def bare_debates(questions: list[str], url: str, slots: int) -> None:
    """The debate that anyone would write: each round fans out, and a semaphore limits the calls."""
    model = ChatOpenAI(model="benchmark", base_url=url, api_key="none", max_retries=0)
    slot = asyncio.Semaphore(slots)

    async def speak(state: Bare) -> dict[str, Any]:
        prompt = "\n\n".join([state["question"], *state["replies"][-AGENTS:]])
        async with slot:
            return {"replies": [(await model.ainvoke(prompt)).text]}

    async def gather(_: Bare) -> None:
        return None

    async def next_round(state: Bare) -> Any:
        return [Send("speak", state)] * AGENTS if len(state["replies"]) < AGENTS * ROUNDS else END

    builder = StateGraph(Bare).add_node(speak).add_node(gather)
    builder.add_edge(START, "gather").add_edge("speak", "gather")
    graph = builder.add_conditional_edges("gather", next_round).compile()
    inputs = [{"question": question, "replies": []} for question in questions]
    asyncio.run(graph.abatch(inputs))


def moot_debates(questions: list[str], url: str, slots: int) -> None:
    rows = [{"question": question, "gold": "4"} for question in questions]
    with tempfile.TemporaryDirectory() as folder:
        served = {"model": "vllm:benchmark", "base_url": url, "concurrency": slots}
        found = moot.evaluate(rows, method="debate", out=folder, **served)
    assert found.n_graded == len(rows)


def timed(debates: Callable[..., None], *arguments: Any) -> float:
    began = time.process_time()
    debates(*arguments)
    return time.process_time() - began


def busy(debates: Callable[..., None], count: int, stub: Stub, slots: int) -> tuple[float, float]:
    """The share of the slots that was busy, and a call's milliseconds of CPU."""
    questions = [f"What is {n} - {n} + 4?" for n in range(count)]
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        cpu = fresh.apply(timed, (debates, questions, stub.url, slots))
    seen = stub.seen()
    assert seen.calls == count * AGENTS * ROUNDS and seen.peak <= slots
    return seen.busy / (slots * (seen.last - seen.first)), 1000 * cpu / seen.calls


async def time_to_answer(url: str, **settings: Any) -> tuple[float, float]:
    """An answer's mean seconds and calls, with a few questions open at a time."""
    graph = moot.build("self-consistency", model="vllm:benchmark", base_url=url, **settings)

    async def ask(first: int) -> list[tuple[float, int]]:
        answers = []
        for n in range(first, first + 25):
            began = time.monotonic()
            result = await graph.ainvoke({"question": f"What is {n} - {n} + 4?"})
            answers.append((time.monotonic() - began, result["usage"]["calls"]))
        return answers

    batches = await asyncio.gather(*map(ask, range(0, 200, 25)))
    seconds, calls = zip(*(answer for batch in batches for answer in batch), strict=True)
    return fmean(seconds), fmean(calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--debates", type=int, default=600)
    parser.add_argument("--concurrency", type=int, nargs="+", default=[64, 256])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    stub = Stub(reply)

    sides = {"Moot": moot_debates, "Bare LangGraph": bare_debates}
    for slots in options.concurrency:
        runs = [
            [busy(debates, options.debates, stub, slots) for debates in sides.values()]
            for _ in range(options.repeats)
        ]
        for side, its_runs in zip(sides, zip(*runs, strict=True), strict=True):
            share, cpu = map(median, zip(*its_runs, strict=True))
            print(f"{side}: {share:.0%} of {slots} slots busy, {cpu:.1f} ms of CPU a call")
    for name, lead in (("A full vote of six", None), ("With a lead of 2", 2)):
        seconds, calls = asyncio.run(time_to_answer(stub.url, lead=lead, concurrency=64))
        print(f"{name}: {seconds:.2f} s and {calls:.1f} calls to an answer")


if __name__ == "__main__":
    main()
