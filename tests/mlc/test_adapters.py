"""Each agent's adapter: what it is trained on, what it learns, and how it is served."""

import re
import shutil
from dataclasses import replace

import pytest
import torch
from peft import PeftModel
from safetensors.torch import save_file

import moot
from benchmarks.mlc_games import problems, questions
from moot.errors import InputError
from moot.learned.mlc.team import Team
from moot.models.embedded.jobs import Weights
from moot.models.embedded.loading import load
from moot.records import Turn
from moot.runtime.resources import Resources
from moot.settings import Settings
from moot.testing import ScriptedModel
from moot.trainers.finetuning import Fit, fine_tune
from moot.trainers.mlc import loop
from moot.trainers.mlc.adapters import Scored, select
from tests.support import TINY

WEIGHTS = TINY.removeprefix("local:")
OPENINGS = ("Counting on my fingers", "By the abacus", "From an old almanac", "Roughly speaking")


@pytest.fixture
def served(server, small):
    """A stand-in for vLLM, whose every reply is different. Half of them are right."""

    def reply(body):
        sent = "\n".join(message["content"] for message in body["messages"])
        seed, asked = body["seed"], re.search(r"Question: (.*)", sent)
        known = asked and questions().get(asked[1])
        answer = known.gold if known and seed % 2 else seed % 1000 + 100
        return f"{OPENINGS[seed // 2 % 4]} (try {seed}), the answer is {answer}."

    server.reply = reply
    return {"model": small.replace("local:", "vllm:"), "base_url": server.url}


def fits_with(monkeypatch, function):
    """Fine-tune with this function, and list the examples that each call is given."""
    given = []

    def spy(base, examples, folder, settings):
        given.append(examples)
        return function(base, examples, folder, settings)

    monkeypatch.setattr(loop, "fine_tune", spy)
    return given


def pretend(base, examples, folder, settings):
    weights = {"weight": torch.tensor(list(repr(examples).encode()))}
    save_file(weights, folder / "adapter_model.safetensors")
    return Fit(examples=len(examples), too_long=0, losses=[1.0])


def test_selection_takes_an_agents_best_whole_replies():
    def reply(advantage, **fields):
        return Scored(advantage, Turn(**{"round": 1, "agent": 1, "text": "Yes.", **fields}), None)

    unusable = [reply(9, agent=2), reply(9, cut_off=True), reply(9, text=""), reply(-1), reply(0)]
    replies = [*unusable, reply(1), reply(3, chosen=False), reply(2)]
    assert [reply.advantage for reply in select(replies, 1, 9)] == [3, 2, 1]
    assert [reply.advantage for reply in select(replies, 1, 2)] == [3, 2]


@pytest.mark.parametrize("layout", [{}, {"history": "chat"}, {"summarise": True}])
def test_an_example_is_exactly_what_was_sent_and_said(tiny, server, served, monkeypatch, layout):
    given = fits_with(monkeypatch, pretend)
    data = [replace(problem, instructions="Be brief.") for problem in problems(0, 4)]
    tiny(data=data, **served, **layout, rounds=3, candidates=2, updates=30)
    exchanges = [(body["messages"], server.reply(body)) for body in server.requests]
    examples = [example for examples in given for example in examples]
    assert any("Any attempt may be wrong" in example.prompt[-1]["content"] for example in examples)
    assert all((example.prompt, example.completion) in exchanges for example in examples)


def test_an_agent_that_was_never_right_gets_no_adapter(tiny, server, served, monkeypatch):
    given = fits_with(monkeypatch, pretend)
    server.reply = lambda body: f"The answer is -{body['seed'] % 3}."
    with pytest.warns(UserWarning, match="agent 1 gets no adapter"):
        tiny(**served, agents=1)
    assert not given


def test_only_agents_that_can_be_trained_get_adapters(tiny, server, served, monkeypatch):
    fits_with(monkeypatch, pretend)
    mixed = {**served, "model": [ScriptedModel(), served["model"]], "agents": 2}
    assert not Team(tiny("off", **mixed, adapters=False).folder).adapters
    run = tiny(data=problems(0, 6), **mixed, updates=30, adapter_examples=1)
    assert {agent: fit.examples for agent, fit in run.history[0].adapters.items()} == {2: 1}
    for method in ("mlc", "cmad"):
        result = moot.ask("Why?", method=method, team=run.folder, **mixed)
        assert [turn.model for turn in result.turns] == ["scripted", "agent-2"] * 2
    hosted = served["model"].replace("vllm:", "openai:")
    with pytest.raises(InputError, match="cannot load a trained adapter"):
        moot.build("mlc", team=run.folder, **mixed | {"model": [ScriptedModel(), hosted]})


def test_a_trained_team_is_compared_with_a_vote_of_its_adapters(tiny, served, monkeypatch):
    fits_with(monkeypatch, pretend)
    team = tiny(**served, agents=2).folder
    found = moot.compare(problems(9, 1), "mlc", team=team, **served)
    assert [set(arm.usage.by_model) for arm in found.arms] == [{"agent-1", "agent-2"}] * 2
    assert "mlc had a trained team's roles, which its baseline lacked" in found.verdict


def test_a_finished_adapter_is_not_trained_again(tiny, served, monkeypatch):
    def second_dies(*arguments):
        if len(given) == 2:
            raise KeyboardInterrupt
        return pretend(*arguments)

    given = fits_with(monkeypatch, second_dies)
    options = {"data": problems(0, 6), "updates": 30, "agents": 2, **served}
    with pytest.raises(KeyboardInterrupt):
        tiny(**options)
    assert list(Team(tiny(**options).folder).adapters) == [1, 2]
    assert len(given) == 3 and given[0] != given[1] == given[2]


@pytest.mark.slow
def test_real_adapters_learn_their_own_replies_and_are_served_anywhere(
    tiny, server, served, monkeypatch, tmp_path
):
    given = fits_with(monkeypatch, fine_tune)
    served["model"] = f"vllm:{WEIGHTS}"
    options = {"agents": 2, "rounds": 1, "updates": 30, "adapter_examples": 1, "epochs": 3}
    run = tiny(data=problems(0, 8), **served, **options, learning_rate=1e-3)
    team = shutil.copytree(run.folder, tmp_path / "moved")

    base, tokenizer = load(Weights(WEIGHTS, "float32"))
    model = PeftModel.from_pretrained(base, Team(team).adapters[1], "first")
    model.load_adapter(Team(team).adapters[2], "second")

    @torch.no_grad()
    def loss(example, adapter):
        reply = [{"role": "assistant", "content": example.completion}]
        tokens = tokenizer.apply_chat_template(example.prompt + reply, return_dict=False)
        asked = tokenizer.apply_chat_template(
            example.prompt, add_generation_prompt=True, return_dict=False
        )
        labels = torch.tensor([[-100] * len(asked) + tokens[len(asked) :]])
        return model(torch.tensor([tokens]), labels=labels, adapter_names=[adapter]).loss

    names = ["first", "second"]
    for (example,), own, other in zip(given, names, names[::-1], strict=True):
        assert loss(example, own) < min(loss(example, "__base__"), loss(example, other)) - 0.1

    on_vllm = moot.ask("What is 2 + 2?", method="mlc", team=run.folder, **served)
    embedded = moot.ask("What is 2 + 2?", method="mlc", team=team, model=TINY, max_tokens=2)
    assert len(server.adapters) == 2
    assert [(turn.role, turn.model, turn.error) for turn in embedded.turns] == [
        (turn.role, f"agent-{turn.agent}", None) for turn in on_vllm.turns
    ]
    models = Resources(Settings(model=TINY, team=team)).models.values()
    assert len(models) == 3 and len({model.chat.weights for model in models}) == 1


def test_a_weak_agent_learns_its_teammates_replies_under_the_first_prompt(
    tiny, server, served, monkeypatch
):
    def reply(body):
        """Some of the base model's later replies are right, and so are all of one adapter's."""
        sent = "\n".join(message["content"] for message in body["messages"])
        gold = questions()[re.search(r"Question: (.*)", sent)[1]].gold
        is_taught = "teammates" in server.adapters.get(body["model"], "")
        is_lucky = "Attempt" in sent and body["seed"] % 3 == 0
        return f"Try {body['seed']}. The answer is {gold if is_taught or is_lucky else 999}."

    server.reply, given = reply, fits_with(monkeypatch, pretend)
    run = tiny(data=problems(0, 16), validation=4, **served)
    *own, shared = given
    assert len(own) == 3 and len(shared) > max(map(len, own))
    assert all("Attempt" in one.prompt[-1]["content"] for examples in own for one in examples)
    assert not any(
        "Attempt" in one.prompt[-1]["content"] or "999" in one.completion for one in shared
    )

    (iteration,) = run.history
    assert iteration.learned_from == "team" and iteration.tried["own"].accuracy < 1
    assert set(Team(run.folder).adapters.values()) == {run.folder / "iteration-1/teammates/agent-1"}
    result = moot.ask(problems(20, 21)[0].question, team=run.folder, **served)
    assert len({turn.text for turn in result.rounds()[0]}) == 3  # They share no seed.
    assert tiny(data=problems(0, 16), validation=4, **served).summary() == run.summary()
    assert len(given) == 4


def test_adapters_of_one_model_draw_with_seeds_of_their_own(tiny, server, served, monkeypatch):
    fits_with(monkeypatch, pretend)
    folder = tiny(data=problems(0, 8), **served).folder
    assert len(set(Team(folder).adapters.values())) == 3
    server.answered.clear()
    moot.ask(problems(20, 21)[0].question, team=folder, rounds=1, **served)
    assert len({body["seed"] for body in server.answered}) == 3
