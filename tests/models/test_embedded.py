"""Debates on an embedded model: a small random one and, in the slow tests, the real 135M one."""

import asyncio

import pytest
import torch

import moot
from moot.models.embedded import loading
from moot.models.embedded.chat import _workers, unload
from tests.support import TINY
from tests.support.models import small_model


@pytest.fixture(params=["small", pytest.param("real", marks=pytest.mark.slow)])
def model(request, small):
    return small if request.param == "small" else TINY


@pytest.fixture
def exact(model):
    """In float32, rounding that depends on the batch is too small to change a sampled token."""
    return {"model": "tiny", "models": {"tiny": {"model": model, "dtype": "float32"}}}


def test_a_debate_streams_and_counts(model):
    graph = moot.build("cmad", model=model, max_tokens=12, stream_tokens=True)
    streamed = {}
    for mode, chunk in graph.stream(
        {"question": "What is 2 + 3?"}, stream_mode=["custom", "values"]
    ):
        if mode == "custom" and chunk["event"] == "token":
            place = chunk["round"], chunk["agent"]
            streamed[place] = streamed.get(place, "") + chunk["text"]
    assert {(t["round"], t["agent"]): t["text"] for t in chunk["turns"]} == {
        place: text.strip() for place, text in streamed.items()
    }
    assert len(streamed) == 6 and any(turn["cut_off"] for turn in chunk["turns"])
    calls = 7 + sum(turn["restatement"] is not None for turn in chunk["turns"])
    assert chunk["usage"]["calls"] == calls <= chunk["usage"]["output_tokens"] <= calls * 12


async def test_a_reply_depends_on_its_seed_and_not_on_its_batch(exact):
    unload()
    settings = {"max_tokens": 10, "temperature": 1.0, **exact}
    alone = await moot.aask("Name a fruit.", method="cot", **settings)
    batched, _ = await asyncio.gather(
        moot.aask("Name a fruit.", method="self-consistency", **settings),
        moot.aask(
            "Tell me, at length, about the sea and all that is in it.", method="cot", **settings
        ),
    )
    assert batched.turns[0].text == alone.turns[0].text
    assert len({turn.text for turn in batched.turns}) > 1
    assert len(_workers) == 1


def test_greedy_decoding_matches_plain_transformers(model, exact):
    from transformers import pipeline

    from moot.nodes.intake import read_task
    from moot.prompts import Prompts

    task = read_task({"question": "What is the capital of France?"}, "auto")
    prompt = Prompts().text("solve", **task, strategy=None, role=None, principles=None)
    plain = pipeline("text-generation", model.removeprefix("local:"), dtype="float32")
    chat = plain([{"role": "user", "content": prompt}], do_sample=False, max_new_tokens=12)
    result = moot.ask(task["question"], method="cot", temperature=0, max_tokens=12, **exact)
    assert result.reply == chat[0]["generated_text"][-1]["content"].strip()


def test_a_question_past_the_context_is_refused(small):
    with pytest.raises(moot.DebateError, match="context is 2048"):
        moot.ask("1 " * 2000, method="cot", model=small)


def test_a_folder_with_no_model_names_the_fix(tmp_path):
    with pytest.raises(moot.ModelSetupError, match="safetensors"):
        moot.ask("?", model=f"local:{tmp_path}")


@pytest.mark.parametrize(
    ("features", "dtype"),
    [({"avx2": True}, torch.float32), ({"avx512_bf16": True}, torch.bfloat16)],
)
def test_the_dtype_follows_the_cpu(monkeypatch, features, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
    assert loading.fastest_dtype("cpu") == dtype


def test_a_debate_whose_scores_overflow_names_the_dtype(tmp_path):
    model = small_model(tmp_path)
    model.lm_head.weight.data *= 3e4
    model.save_pretrained(tmp_path)
    models = {"loud": {"model": f"local:{tmp_path}", "dtype": "float16"}}
    with pytest.raises(moot.DebateError, match=r"overflow float16.*dtype"):
        moot.ask("?", method="debate", model="loud", models=models, max_tokens=2)
