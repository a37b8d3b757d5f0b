"""The embedded model against plain `generate`, and against vLLM, on the same debates.

python benchmarks/embedded.py [--dtype bfloat16 int8] [--vllm URL] [--alone 6]

Three agents debate 16 SVAMP training questions for two rounds. The embedded model's calls are then
made one at a time with `generate`, each for as many tokens as it took. That takes most of an hour
on two cores, so `--alone N` times N evenly spaced calls, and scales by their share of the tokens.
vLLM goes first, so that its server can be stopped where memory is short. Its CPU build needs the
flags in docs/models.md#vllm.
"""

import argparse
import asyncio
import time
from itertools import product
from pathlib import Path
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages.utils import convert_to_openai_messages

import moot
from moot.data import load as load_problems
from moot.models.embedded.chat import unload
from moot.models.embedded.jobs import Weights
from moot.models.embedded.loading import load
from moot.settings import DEFAULT_MODEL

Call = tuple[list[dict[str, Any]], int]
"""The messages, and the length of the reply."""


class Recorder(BaseCallbackHandler):
    run_inline = True

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._asked: dict[Any, Any] = {}

    def on_chat_model_start(self, _: Any, messages: Any, *, run_id: Any, **__: Any) -> None:
        self._asked[run_id] = convert_to_openai_messages(messages[0])

    def on_llm_end(self, response: Any, *, run_id: Any, **_: Any) -> None:
        usage = response.generations[0][0].message.usage_metadata
        self.calls.append((self._asked[run_id], usage["output_tokens"]))


def debate(questions: list[str], **model: Any) -> tuple[list[Call], float]:
    moot.ask("Ready?", method="cot", max_tokens=2, **model)  # Loading is not timed.
    graph, recorder = moot.build("debate", concurrency=48, **model), Recorder()
    inputs = [{"question": question} for question in questions]
    began = time.perf_counter()
    asyncio.run(graph.abatch(inputs, {"callbacks": [recorder]}))
    return recorder.calls, time.perf_counter() - began


def one_at_a_time(calls: list[Call], model: Any, tokenizer: Any) -> float:
    began = time.perf_counter()
    for messages, length in calls:
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        ).to(model.device)
        model.generate(**prompt, do_sample=True, min_new_tokens=length, max_new_tokens=length)
    return time.perf_counter() - began


def speed(name: str, calls: list[Call], seconds: float) -> float:
    tokens = sum(length for _, length in calls)
    rate = tokens / seconds
    work = f"{len(calls)} calls, {tokens:,} tokens"
    print(f"{name}: {work}, {seconds:.0f} s: {rate:.1f}/s", flush=True)
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL.removeprefix("local:"))
    parser.add_argument("--dtype", nargs="+", default=[None], help="each is timed in turn")
    parser.add_argument("--vllm", help="the /v1 address of a server with the same model")
    parser.add_argument("--alone", type=int, default=96, help="calls to time one at a time")
    parser.add_argument("--data-dir", type=Path)
    options = parser.parse_args()
    sample = load_problems("svamp", split="train", limit=16, data_seed=1, data_dir=options.data_dir)
    questions = [problem.question for problem in sample]

    speeds, rivals = {}, {}
    if options.vllm:
        server = {"model": f"vllm:{options.model}", "base_url": options.vllm}
        patience = 3600  # A call that timed out would be made again, and count against vLLM.
        rivals["vLLM"] = speed("vLLM", *debate(questions, **server, timeout=patience))
    for dtype in options.dtype:
        name = f"Embedded in {dtype or 'its default dtype'}"
        table = {"model": f"local:{options.model}", "dtype": dtype}
        calls, seconds = debate(questions, model="embedded", models={"embedded": table})
        speeds[name] = speed(name, calls, seconds)
        unload()
    if options.alone:
        stride = max(1, len(calls) // options.alone)
        some = calls[stride // 2 :: stride]
        model, tokenizer = load(Weights(options.model))
        name = f"`generate` in {model.dtype}"
        rivals[name] = speed(name, some, one_at_a_time(some, model, tokenizer))
    for name, rival in product(speeds, rivals):
        print(f"{name}, over {rival}: {speeds[name] / rivals[rival]:.2f}")


if __name__ == "__main__":
    main()
