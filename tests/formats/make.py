"""Writes the fixture of a new format version: python -m tests.formats.make"""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from langgraph.checkpoint.sqlite import SqliteSaver

import moot
from moot.records import FORMAT_VERSION
from moot.testing import ScriptedModel
from tests.support import ROOT, says, sums
from tests.support.models import small_model
from tests.support.server import Server

TRAINING = {"validation": 1, "iterations": 1, "lora_rank": 1}
TUNING = {"model": ["vllm:a", "vllm:b"], "samples": 4, "max_error": 0.3}
THREAD = {"configurable": {"thread_id": "1"}}


def reviewed(saver):
    model = ScriptedModel(says(1, 2, 3))
    return moot.build("debate", model=model, review_below=0.5, checkpointer=saver)


def by_seed(body):
    """Right on `sums` for three seeds in four."""
    gold = int(body["messages"][-1]["content"].split("What is ")[-1].split()[0]) + 2
    return f"The answer is {gold if body['seed'] % 4 else body['seed']}."


def store_a_policy(folder):
    server = Server()
    server.reply = by_seed
    moot.tune(sums(20), out=folder / "policy", base_url=server.url, **TUNING)


def store_everything(folder):
    small_model("small")
    # A run resumes only under the prompts that it began with, and later ones may differ.
    shutil.copytree(ROOT / "moot/prompts/templates", folder / "prompts")
    served = {"model": "vllm:small", "base_url": Server().url, "prompts": folder / "prompts"}
    training = {**TRAINING, **served}
    moot.evaluate(sums(4), method="cmad", out=folder / "eval", **served)
    moot.compare(sums(4), ["cot", "debate"], out=folder / "compare", **served)
    moot.train_cmad(sums(4), out=folder / "generator", **training)
    moot.train_cmad(sums(4), out=folder / "library", learner="library", **training)
    moot.train_mlc(sums(8), out=folder / "team", updates=20, **training)
    store_a_policy(folder)
    with SqliteSaver.from_conn_string(str(folder / "threads.sqlite")) as saver:
        reviewed(saver).invoke({"question": "How many?"}, THREAD)


if __name__ == "__main__":
    archive = Path(__file__).with_name(f"version-{FORMAT_VERSION}.zip")
    if archive.exists():
        raise SystemExit(f"{archive.name} stands for what users have stored, so it never changes.")
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        store_everything(Path("stored"))
        shutil.make_archive(str(archive.with_suffix("")), "zip", "stored")
