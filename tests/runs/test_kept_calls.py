"""Keeping each call's prompt and thinking, and exporting the replies that won."""

import csv
import json

import pytest
from langchain_core.messages import AIMessage

import moot
from moot.files import read_lines
from moot.records import IllustratedProblem
from moot.testing import ScriptedModel

DATA = [{"question": "One plus one?", "gold": "2"}, {"question": "Two plus two?", "gold": "4"}]


def script(call):
    """Agents 1 and 2 always say 2, and agent 3 says 4."""
    if call.template == "strategies":
        return "<think>Which ways?</think>1. Count up.\n2. Use coins.\n3. Recall it."
    who = f"{call.agent}.{call.round}"
    return f"<think>Musing {who}</think>I am {who}. The answer is {4 if call.agent == 3 else 2}."


@pytest.fixture
def run(tmp_path):
    def evaluate(data=DATA, **settings):
        fixed = {"model": ScriptedModel(script), "method": "debate", "out": tmp_path / "run"}
        return moot.evaluate(data, **fixed | {"keep_prompts": True} | settings)

    return evaluate


def sent(messages):
    return [message["content"] for message in messages]


def stored(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def test_every_call_is_kept_as_it_was_sent(run, tmp_path):
    found = run(DATA[:1], model=(model := ScriptedModel(script)), method="cmad")
    calls, turns = found.to_pandas(by="call"), found.to_pandas(by="turn")
    asked = {(c.agent, c.round): [m.text for m in c.messages] for c in model.calls}
    assert len(calls) == found.usage.calls == 7 and not found.warnings
    (other,) = calls[~calls.of_turn].itertuples()
    assert (other.template, other.thinking) == ("strategies", "Which ways?")
    assert sent(other.prompt) == [message.text for message in model.calls[0].messages]
    for turn in turns.itertuples():
        assert sent(turn.prompt) == asked[turn.agent, turn.round]
        assert turn.thinking == f"Musing {turn.agent}.{turn.round}"
    found.to_csv(tmp_path / "calls.csv", by="call")
    with (tmp_path / "calls.csv").open(encoding="utf-8-sig") as file:
        assert json.loads(next(csv.DictReader(file))["prompt"]) == other.prompt


@pytest.mark.parametrize(
    "apart",
    [
        {"additional_kwargs": {"reasoning_content": "Hm.", "reasoning": "Hm."}},
        {"additional_kwargs": {"reasoning_details": [{"text": "Hm."}, {"data": "SEALED"}]}},
        {"content": [{"type": "thinking", "thinking": "Hm.", "signature": "SEALED"}, "It is 2."]},
        {"content": [{"type": "reasoning", "summary": [{"text": "Hm."}]}, "It is 2."]},
        {"content": [{"type": "reasoning_content", "reasoning_content": {"text": "Hm."}}, "2"]},
    ],
)
def test_thinking_that_comes_apart_is_kept_without_its_signature(run, apart):
    model = ScriptedModel(AIMessage(**{"content": "It is 2."} | apart))
    found = run(DATA[:1], model=model, method="cot")
    assert list(found.to_pandas(by="call").thinking) == ["Hm."]
    assert b"SEALED" not in stored(found.folder)


def test_by_default_nothing_is_kept_and_a_resume_recovers_the_prompts_free(run, tmp_path):
    before = run(keep_prompts=False)
    rows = list(before.rows())
    assert b"Musing" not in stored(before.folder) and "prompt" not in before.to_pandas(by="turn")
    for attempt in (lambda: before.export(tmp_path / "a.jsonl"), lambda: before.to_pandas("call")):
        with pytest.raises(moot.InputError, match=r"kept no prompts.*--keep-prompts"):
            attempt()
    after = run(model=(model := ScriptedModel(script)))
    assert not model.calls and after.to_pandas(by="turn").prompt.notna().all()
    assert [row | {"kept_calls": 0} for row in after.rows()] == [
        row | {"kept_calls": 0} for row in rows
    ]
    assert after.warnings[0].endswith("stored without keep_prompts: 12.")


def test_a_debate_that_the_store_lacks_is_not_paid_for_again(run, tmp_path):
    run(keep_prompts=False)
    found = run(model=(model := ScriptedModel(script)), cache=tmp_path / "empty")
    assert not model.calls and found.n_correct == 1
    assert found.warnings[0].endswith("cannot repeat them: 2.")


def test_a_stopped_run_and_a_shared_store_keep_the_thinking(run, tmp_path):
    with pytest.raises(moot.BudgetError):
        run(run_budget_calls=4)
    model = ScriptedModel(script)
    for found in (run(model=model), run(model=model, out=None, cache=tmp_path / "run")):
        assert found.to_pandas(by="call").thinking.notna().sum() == 12
    assert len(model.calls) == 12 - 4


def test_tools_are_not_run_again_and_their_replies_are_not_exported(run, tmp_path):
    used = []

    def look():
        """Look it up."""
        used.append(1)
        return "It says 2."

    def with_tool(call):
        asks = AIMessage("", tool_calls=[{"name": "look", "args": {}, "id": "1"}])
        return "The answer is 2." if call.messages[-1].type == "tool" else asks

    settings = {"model": ScriptedModel(with_tool), "method": "cot", "tools": [look]}
    run(DATA[:1], keep_prompts=False, **settings)
    assert "ran tools" in run(DATA[:1], **settings).warnings[0] and len(used) == 1
    found = run(DATA[:1], out=None, **settings)
    assert found.to_pandas(by="call").tool_calls[0] == [{"name": "look", "args": {}}]
    assert found.to_pandas(by="turn").prompt[0][-1]["content"] == "It says 2."
    with pytest.raises(moot.InputError, match=r"no reply to export.*as calling tools: 1"):
        found.export(tmp_path / "chats.jsonl")


def test_keys_and_images_are_not_kept(run, hosted, monkeypatch, tmp_path):
    monkeypatch.setenv("KEY_FOR_TEST", key := "sk-0123456789abcdefghijklmn")
    image = "data:image/png;base64,aGlkZGVuIHBpeGVscw=="
    problem = IllustratedProblem(id="1", question="What is shown?", gold="2", shown_images=(image,))
    found = run([problem], method="cot", api_key_env="KEY_FOR_TEST", **hosted)
    assert "[attachment 1]" in found.to_pandas(by="call").prompt[0][-1]["content"]
    assert b"aGlkZGVu" not in stored(found.folder)
    with pytest.raises(moot.InputError, match="had images or files: 1"):
        found.export(tmp_path / "chats.jsonl")

    leaky = [moot.Problem(id="1", question="Sum?", gold="2", documents=(f"Bearer {key}",))]
    found = run(leaky, method="cot", api_key_env="KEY_FOR_TEST", out=tmp_path / "b", **hosted)
    assert "Bearer ***" in str(found.to_pandas(by="call").prompt[0])
    assert key.encode() not in stored(found.folder)


def test_an_escalated_turn_has_its_own_call(run):
    dear = ScriptedModel("<think>Dearly.</think>The answer is 2.", name="dear")
    turns = run(DATA[:1], method="self-consistency", samples=3, escalate=dear).to_pandas("turn")
    assert list(turns.thinking) == ["Musing 1.1", "Musing 2.1", "Musing 3.1", "Dearly."]


def test_the_calls_of_an_escalations_debate_go_to_its_turns():
    from moot.evaluation.kept_calls import _assign_to_turns

    calls = [{"round": 1, "agent": agent, "sample": 1} for agent in (1, 2, 3, 1, 2)]
    turns = [
        {"round": 1, "agent": n, "sample": 1, "calls": 1, "escalated": n > 2} for n in range(1, 6)
    ]
    _assign_to_turns(calls, turns)
    assert [call["agent"] for call in calls if call["of_turn"]] == [1, 2, 5, 3, 4]


def test_a_replay_keeps_the_calls_only_while_they_hold(run):
    folder = run().folder
    assert moot.replay(folder, vote="all-rounds").to_pandas("turn").prompt.notna().all()
    with pytest.raises(moot.InputError, match="dropped or moved no turn"):
        moot.replay(folder, rounds=1).to_pandas("call")


def test_winning_is_by_the_vote_or_by_the_gold(run, tmp_path):
    found, path = run(), tmp_path / "chats.jsonl"

    def replies():
        chats = [row["messages"] for row in read_lines(path)]
        assert all(chat[-1].keys() == {"role", "content"} for chat in chats)
        return sorted(("Two" in str(chat[:-1]), chat[-1]["content"][5:8]) for chat in chats)

    by_vote = found.export(path)
    assert replies() == [(q, who) for q in (False, True) for who in ("1.1", "1.2", "2.1", "2.2")]
    assert (by_vote.wrong, by_vote.left_out) == (4, {"as not giving the answer that won": 4})
    by_gold = found.export(path, winning="gold", first_round=True)
    assert replies() == [(False, "1.1"), (False, "2.1"), (True, "3.1")]
    assert by_gold.left_out == {"as from a later round": 6, "as graded wrong": 3}


def test_an_open_answers_winners_share_its_grade_and_copies_are_written_once(run, tmp_path):
    def judge(call):
        shown = sorted(("Add.", "Sum.", "Halve."), key=call.prompt.find)
        odd = shown.index("Halve.") + 1
        return "Yes" if call.template == "grade" else str([sorted({1, 2, 3} - {odd}), [odd]])

    path, model = tmp_path / "chats.jsonl", ScriptedModel(["Add.", "Sum.", "Halve."])
    found = run(DATA[:1], model=model, judge=ScriptedModel(judge), answer_type="open", rounds=1)
    assert found.export(path, "gold").left_out == {"as not graded": 1}
    assert [row["messages"][-1]["content"] for row in read_lines(path)] == ["Add.", "Sum."]
    same = run(DATA[:1], model=ScriptedModel(), rounds=1, out=None).export(path)
    assert (same.written, same.left_out) == (1, {"as the same prompt and reply again": 2})


def test_the_command(cli, hosted, tmp_path):
    (tmp_path / "moot.toml").write_text("keep_prompts = true")
    flags = ("--model", hosted["model"], "--base-url", hosted["base_url"], "--limit", 1)
    assert not cli(
        "eval", "example", "--method", "cot", "--keep-prompts", "--out", "a", *flags
    ).status
    assert "Wrote 1 replies that gave the answer that won" in cli("export", "a").out
    for bad in (("--out", "a/results.jsonl"), ("--out", "a/run.json"), ("--winning", "best")):
        assert cli("export", "a", *bad).status == 2
    both = ("--methods", "cot", "--config", "moot.toml", "--out", "b")
    assert not cli("compare", "example", *both, *flags).err.count("keep_prompts")
    assert "b/cot/seed-1" in cli("export", "b").err
    assert json.loads(cli("export", "b/cot/seed-1", "--json").out)["written"] == 1
    assert (tmp_path / "a/chats.jsonl").read_text() == (
        tmp_path / "b/cot/seed-1/chats.jsonl"
    ).read_text()


@pytest.mark.slow
def test_datasets_loads_an_export_and_trl_takes_it_as_chats(run, tmp_path, small):
    from datasets import Dataset
    from transformers import AutoTokenizer
    from trl import apply_chat_template, is_conversational

    exported = run(history="chat").export(tmp_path / "chats.jsonl")
    rows = Dataset.from_json(str(exported.path), cache_dir=str(tmp_path))
    assert len(rows) == exported.written > exported.with_history > 0
    tokenizer = AutoTokenizer.from_pretrained(small.removeprefix("local:"))
    for row in rows:
        text = apply_chat_template(row, tokenizer)["text"]
        assert is_conversational(row) and all(part in text for part in sent(row["messages"]))
