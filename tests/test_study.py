import re

import pytest

import moot
from moot.data import load
from moot.testing import ScriptedModel
from study import data, design, picture, records, run, tables
from tests.support import sums


@pytest.fixture
def study(monkeypatch, tmp_path):
    """Runs a step on toy questions, with a script for each model, and gives a table's lines."""

    def toy(questions, _):
        return load(sums(15)[3:] if questions == design.FITTING else sums(2))

    def run_step(step, *arguments, **scripts):
        models = {name: {"model": ScriptedModel(script)} for name, script in scripts.items()}
        monkeypatch.setattr(run, "MODELS", models)
        run.main([step, "--out", str(tmp_path), *arguments])

    monkeypatch.setattr(records, "RESULTS", tmp_path / "results")
    monkeypatch.setattr(data, "problems", toy)
    return run_step


def right(call):
    number = int(call.messages[0].text.split("What is ")[1].split()[0])
    return f"A private thought. The answer is {number + 2}."


def test_the_docs_tables_are_those_of_the_kept_arms():
    page = tables.PAGE.read_text("utf-8")
    assert all(f"<!-- table: {name} -->" in page for name in tables.TABLES)
    assert tables.updated(page) == page


def test_rounds_are_told_apart_and_no_text_is_kept(study):
    def learns(call):
        return right(call) if call.round == 2 or call.agent == 3 else "The answer is a hundred."

    study("rounds", "--arms", "debate-chat", olmo=learns)
    line = tables.rounds().splitlines()[2]
    assert line.startswith("| `debate-chat` | 33% | 100% | +67 (") and "| 0% | 100% |" in line
    kept = records.path_of("rounds", "debate-chat").read_text()
    assert len(kept.splitlines()) == 1 + 2 * 7
    assert not any(word in kept for word in ("What", "private", "hundred"))


def test_an_arm_on_fewer_questions_is_compared_on_those(study):
    asked = []

    def right_on_the_first(call):
        asked.append(right(call))
        return asked[0]

    study("rounds", "--arms", "self-consistency", "--questions", "1", olmo=right_on_the_first)
    study("rounds", "--arms", "debate-fresh", olmo=right_on_the_first)
    assert len(records.read(records.path_of("rounds", "debate-fresh"))) == 2
    heading, _, debate, vote = tables.rounds().splitlines()
    assert heading.startswith("| On 1 questions |")
    assert debate.startswith("| `debate-fresh` | 100% | 100% |") and "| 100% |" in vote


def test_each_models_replies_are_followed_through_the_debate(study):
    def learns(call):
        return right(call) if call.round == 2 else "The answer is 100."

    study("debates", "--arms", "debate", olmo=right, smol=learns)
    olmo, smol = tables.members().splitlines()[2:]
    assert olmo.startswith("| `olmo` | 100.0% | 100.0% | 0 (")
    assert smol.startswith("| `smol` | 0.0% | 100.0% | +100.0 (")


def test_a_short_debate_arm_is_set_against_the_best_vote_on_its_own_questions(study):
    scripts = {"olmo": "The answer is 100.", "smol": right}
    study("votes", "--arms", "olmo-vote,smol-vote", **scripts)
    study("debates", "--arms", "debate", "--questions", "1", **scripts)
    heading, _, vote, debate = tables.debates().splitlines()
    assert heading.startswith("| On 1 questions |") and tables.study().startswith("| On 2 ")
    assert vote.startswith("| `smol-vote` | 100.0% (")
    assert debate.startswith("| `debate` | 0.0% (") and "| \N{MINUS SIGN}100.0 (" in debate


def test_a_models_single_reply_and_lead_are_part_of_its_vote(study):
    study("votes", "--arms", "olmo-cot,olmo-vote,olmo-lead", olmo=right)
    assert len(run.MODELS["olmo"]["model"].calls) == 2 * 6


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*never varied its answer")
def test_the_votes_and_the_policy_make_a_table(study, tmp_path):
    study("votes", "--fitting-questions", "10", olmo=right, smol="The answer is 100.")
    assert moot.load_run(tmp_path / "policy-10").n == 10
    lines = {line.split("`")[1]: line for line in tables.study().splitlines()[2:]}
    assert list(lines) == list(design.STEPS["votes"].arms)
    assert "| 100.0% (" in lines["policy"] and "| 0.0% (" in lines["smol-vote"]
    assert "| \N{MINUS SIGN}100.0 (" in lines["smol-vote"]


def test_the_sums_are_fixed_and_the_splits_share_none():
    test, train = data.sums("test", 200), data.sums("train", 125)
    assert data.sums("test", 50) == test[:50]
    assert not {one.question for one in test} & {one.question for one in train}
    assert all(sum(map(int, re.findall(r"\d+", one.question))) == int(one.gold) for one in test)


def test_the_picture_is_drawn_from_the_kept_arms(tmp_path):
    picture.draw(tmp_path / "gains.png")
    assert (tmp_path / "gains.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "arm"), [("sums", "library"), ("banking77", "nearest"), ("svamp", "mlc")]
)
def test_every_arm_of_a_training_runs(server, small, monkeypatch, tmp_path, step, arm):
    def fours(questions, _):
        numbers = range(20) if questions.split == "train" else range(20, 22)
        return load([{"question": f"What is {n} - {n} + 4?", "gold": "4"} for n in numbers])

    def reply(body):
        prompt = body["messages"][-1]["content"]
        if "different methods" in prompt:
            return "1. Count on.\n2. Guess wildly.\n3. Hum a tune."
        is_helped = "Count on" in prompt or "Attempt" in prompt or body["model"] in server.adapters
        return f"The answer is {4 if is_helped else 5}."

    server.reply = reply
    monkeypatch.setattr(data, "problems", fours)
    monkeypatch.setattr(data, "labels", lambda *_: [])
    monkeypatch.setattr(records, "RESULTS", tmp_path / "results")
    served = {"model": small.replace("local:", "vllm:"), "base_url": server.url}
    monkeypatch.setattr(run, "MODELS", dict.fromkeys(("olmo", "small"), served))
    run.main([step, "--out", str(tmp_path), "--fitting-questions", "10"])
    lines = {line.split("`")[1]: line for line in tables.learning(step).splitlines()[2:]}
    assert list(lines) == list(design.STEPS[step].arms)
    assert "| 100.0% (" in lines[arm] and "| 0.0% (" in lines["vote"]
    assert bool(server.adapters) == (step != "banking77")
