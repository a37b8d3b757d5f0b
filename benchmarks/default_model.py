"""A short trial of embedded models, on word problems, labels and chat.

python benchmarks/default_model.py HUB_ID [HUB_ID ...] --tickets CSV [--data-dir DIR] [--cache DIR]

Each model replies once to each message. The word problems are from SVAMP's training split, and are
sent as `moot.ask` sends them by default. The tickets are the first of BANKING77's
that have one of its eight commonest labels. A chat message passes if the reply is whole and claims
no short answer.
"""

import argparse
import asyncio
import csv
from collections import Counter
from pathlib import Path
from typing import Any

import moot
from moot.answers.equivalence import are_correct
from moot.data import load
from moot.models.embedded.chat import unload

QUESTIONS, LABELS = 24, 8
CHAT = (
    "Hi!",
    "Thanks, that was helpful.",
    "Write a two-line poem about rain.",
    "I have had a long day.",
    "Suggest a name for a grey kitten, and say why.",
    "Reword this politely: send me the file now.",
    "What can you help me with?",
    "How do I keep basil alive indoors? Be brief.",
)


def tickets_in(file: Path) -> list[dict[str, str]]:
    with file.open(newline="", encoding="utf-8") as lines:
        rows = list(csv.DictReader(lines))
    commonest = dict(Counter(row["category"] for row in rows).most_common(LABELS))
    kept = [row for row in rows if row["category"] in commonest][:QUESTIONS]
    return [{"question": row["text"], "answer": row["category"]} for row in kept]


def is_right(answer: str | None, gold: str) -> bool:
    return asyncio.run(are_correct([answer], [gold]))[answer]


def trial(model: str, options: argparse.Namespace) -> str:
    shared: dict[str, Any] = {"model": f"local:{model}", "cache": options.cache, "concurrency": 32}
    problems = load("svamp", split="train", limit=QUESTIONS, data_dir=options.data_dir)
    graph = moot.build(samples=1, **shared)
    asked = [{"question": problem.question} for problem in problems]
    asked += [{"messages": [("user", message)]} for message in CHAT]
    reports = [output["messages"][-1].response_metadata for output in graph.batch(asked)]
    pairs = zip(reports, problems, strict=False)
    solved = sum(is_right(report["answer"], problem.gold or "") for report, problem in pairs)
    chats = reports[QUESTIONS:]
    chatted = sum(one["answer"] is None and one["finish_reason"] == "stop" for one in chats)

    tickets = tickets_in(options.tickets)
    labels = sorted({ticket["answer"] for ticket in tickets})
    routed = moot.evaluate(tickets, method="cot", labels=labels, progress=False, **shared).n_correct
    return (
        f"{model}: {solved} of {QUESTIONS} word problems, {routed} of {len(tickets)} tickets, "
        f"{chatted} of {len(CHAT)} chat messages"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--tickets", type=Path, required=True)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    for model in options.models:
        print(trial(model, options), flush=True)
        unload()


if __name__ == "__main__":
    main()
