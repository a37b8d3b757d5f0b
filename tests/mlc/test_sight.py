"""Hidden states: gathering and reading them, and the probe that teams and policies learn."""

import json
import random
import re
from base64 import b64decode, b64encode

import numpy as np
import pytest
import torch

import moot
from moot.evaluation.statistics import auc
from moot.learned.probe import Graded, Head, Probe, fit_probe
from moot.models import resolve
from moot.models.embedded import batching
from moot.models.embedded.chat import EmbeddedChat, unload
from moot.models.embedded.jobs import Weights
from moot.models.embedded.loading import load
from moot.runtime.sight import Sight
from moot.settings import Settings
from moot.testing import ScriptedModel
from tests.support import sums


def state_of(turn):
    (vector,) = turn.vectors.values()
    return np.frombuffer(b64decode(vector), "<f2").astype(float)


@pytest.fixture
def reads(monkeypatch):
    """Each reply that a model is given to read."""
    seen, read = [], EmbeddedChat.read

    async def spy(self, prompt, reply):
        seen.append(reply)
        return await read(self, prompt, reply)

    monkeypatch.setattr(EmbeddedChat, "read", spy)
    return seen


def guesser(call):
    """Right half of the time. Its wording gives away which, and the vote does not."""
    dice = random.Random(f"{call.seed} {call.prompt}")
    number = int(re.search(r"What is (\d+)", call.prompt)[1])
    if dice.random() < 0.5:
        return f"Surely, surely, surely. The answer is {number + 2}."
    return f"HMM, A WILD GUESS. The answer is {number + 3}."


@pytest.mark.parametrize("paged", [True, False])
def test_a_reply_is_read_as_transformers_would_read_it(small, monkeypatch, paged):
    unload()
    if not paged:
        monkeypatch.setattr(batching, "use_pages", lambda _: False)
    model, tables = ScriptedModel("The answer is 42."), {"r": {"model": small, "dtype": "float32"}}
    settings = {"embedder": "r", "models": tables, "keep_vectors": True, "samples": 2}
    with pytest.warns(UserWarning, match="`embedder` is ignored"):
        turns = moot.ask("Why?", method="self-consistency", model=model, **settings).turns
    unload()

    network, tokenizer = load(Weights(small.removeprefix("local:"), "float32"))
    chat = [{"role": "user", "content": model.calls[0].prompt}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
    tokens = prompt + tokenizer.encode("The answer is 42.", add_special_tokens=False)
    states = network(torch.tensor([tokens]), output_hidden_states=True).hidden_states[1]
    expected = states[0, len(prompt) :].mean(0).detach().double().numpy()
    for turn in turns:
        assert state_of(turn) == pytest.approx(expected, abs=0.01 * abs(expected).max())


def test_an_embedded_agents_state_is_gathered_as_it_writes(small, reads, monkeypatch, tmp_path):
    from moot.models.embedded.rows import BatchRow

    def draw(row, scores):
        script = row.tokenizer.encode("The answer is 4.", add_special_tokens=False)
        return [*script, row.tokenizer.eos_token_id][len(row.written)]

    tables = {"a": {"model": small, "dtype": "float32"}}
    settings = {"method": "cot", "model": "a", "models": tables}
    moot.ask("Load it.", max_tokens=1, **settings)
    monkeypatch.setattr(BatchRow, "_draw", draw)
    (gathered,) = moot.ask("Why?", keep_vectors=True, **settings).turns
    assert not reads

    (plain,) = moot.ask("Why?", cache=tmp_path, **settings).turns
    assert "vectors" not in plain.model_dump()
    for _ in range(2):  # A stored reply is read once, and to the same state.
        (read,) = moot.ask("Why?", keep_vectors=True, cache=tmp_path, **settings).turns
        assert state_of(read) == pytest.approx(
            state_of(gathered), abs=0.01 * abs(state_of(read)).max()
        )
    assert reads == ["The answer is 4."]


def test_a_probe_learns_a_signal_and_finds_none_in_noise():
    dice = np.random.default_rng(0)
    right = dice.random(300) < 0.5

    def chances(signal):
        states = dice.normal(size=(300, 400)) + signal * right[:, None]
        vectors = [{"m": b64encode(state.astype("<f2").tobytes()).decode()} for state in states]
        graded = [Graded(str(n // 3), vectors[n], right[n]) for n in range(300)]
        probe, held_out = fit_probe(graded, reads_all=False)
        return auc(held_out, right), auc(list(map(probe.chance, vectors)), right)

    held_out, fitted = chances(0)
    assert held_out < 0.6 < 0.9 < fitted
    assert chances(0.3)[0] > 0.9


def test_a_team_picks_and_weighs_by_what_its_reader_sees(tiny, small, reads):
    model = ScriptedModel(guesser)
    run = tiny(data=sums(30), model=model, embedder=small, rounds=1, updates=20)
    assert run.history[0].learning.probe_auc > 0.9 and len(reads) == len(model.calls)
    assert small.removeprefix("local:") not in (run.folder / "team.json").read_text()

    unseen, team = sums(70)[30:], {"model": model, "team": run.folder, "embedder": small}
    voted = moot.evaluate(unseen, **team)
    assert voted.accuracy < 0.7 < 0.8 < moot.evaluate(unseen, vote="weighted", **team).accuracy
    assert moot.evaluate(unseen, candidates=3, **team).accuracy > 0.9
    assert all(0 < turn["chance"] < 1 for row in voted.rows() for turn in row["turns"])
    with pytest.raises(moot.InputError, match=r"sha256:\w+\. Give that one as `embedder`"):
        moot.ask("What is 1 plus 2?", model=model, team=run.folder)


def test_a_probe_lets_a_policy_keep_answers_that_its_vote_would_defer(small, reads, tmp_path):
    model = ScriptedModel(guesser)
    tuning = {"model": model, "samples": 1, "max_error": 0.15, "out": tmp_path / "policy"}
    blind = moot.tune(sums(60), **tuning)
    assert blind.deferral.coverage == 0 and not blind.embedders and not reads

    for _ in range(2):
        found = moot.tune(sums(60), embedder=small, **tuning)
    assert len(reads) == len(model.calls) == 60
    assert found.auc > 0.9 and found.deferral.coverage > 0.35
    stored = (found.folder / "policy.json").read_text()
    assert list(json.loads(stored)["probe"]["heads"]) == found.embedders
    assert small.removeprefix("local:") not in stored

    used = {"model": model, "policy": found.folder}
    run = moot.evaluate(sums(100)[60:], embedder=small, out=tmp_path / "run", **used)
    kept = [row["correct"] for row in run.rows() if not row["deferred"]]
    assert len(kept) > 10 and np.mean(kept) >= 0.85
    again = moot.replay(tmp_path / "run")
    assert [row["confidence"] for row in again.rows()] == [row["confidence"] for row in run.rows()]
    with pytest.raises(moot.InputError, match="Give that one as `embedder`"):
        moot.ask("What is 1 plus 2?", **used)
    page = moot.write_report(found.folder).read_text("utf-8")
    assert "A right answer is surer than a wrong one" in page and "Models:</span> scripted" in page


def test_a_probe_of_an_embedded_member_never_scores_a_hosted_ones_replies(small):
    embedded, hosted = (resolve(spec, Settings()) for spec in (small, ScriptedModel()))
    probe = Probe(heads={embedded.space: Head(weights="", bias=0)}, reads_all=False)
    for embedder in (None, small):
        sight = Sight(Settings(embedder=embedder), [embedded, hosted], probe)
        assert (sight.embedder_for(embedded), sight.embedder_for(hosted)) == (embedded, None)
    served = resolve(small.replace("local:", "vllm:"), Settings(base_url="http://127.0.0.1:1/v1"))
    assert sight.embedder_for(served) is embedded
