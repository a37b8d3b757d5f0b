"""The numbers on the page, for each kind of run."""

import json
import re

import pytest
from langgraph.graph import START, StateGraph

import moot
from moot.errors import InputError
from moot.report import debates, plots
from moot.report.outcomes import Outcome
from moot.report.page import Section
from moot.storage.manifests import write_manifest
from moot.testing import ScriptedModel


def test_a_comparison_gives_the_scripted_numbers(compared, report):
    page = report(compared)
    found = moot.load_run(compared)
    baseline = next(arm.baseline for arm in found.arms if arm.baseline)

    assert next(iter(page.sections)) == "Verdict"
    assert found.verdict in page.sections["Verdict"]
    assert "ended in an error: 1" in page.sections["Verdict"]
    methods = page.table("Methods")
    assert list(methods) == ["cot", "debate", baseline]
    assert methods["debate"] == {
        "Accuracy": "42.9%",
        "95% interval": "16% to 75%",
        "Calls": "6.9",
        "Tokens": f"{found.arms[1].tokens:,.0f}",
        "Errors": "1",
        "No answer": "1",
        "Right, of all it graded": "42.9% of 7",
    }
    assert methods["cot"]["Right, of all it graded"] == "50.0% of 8"
    assert page.table("Paired tests")["debate"]["Finding"] == "Too few questions to tell"
    assert page.table("Accuracy against tokens")["debate"]["Accuracy"] == "+0.0 points"
    assert page.table("Accuracy by round") == {"debate": {"Round 1": "28.6%", "Round 2": "42.9%"}}
    assert page.table("Fixed and spoiled") == {
        "debate": {
            "Fixed": "2",
            "Spoiled": "1",
            "Net": "+1",
            "Stayed right": "1",
            "Stayed wrong": "3",
        }
    }
    assert page.table("What the rounds did") == {
        "debate": {
            "Right to wrong": "2 of 8 (25%)",
            "Wrong to right": "3 of 13 (23%)",
            "Yielded to a wrong majority": "0 of 2 (0%)",
        }
    }
    agreement = page.table("Accuracy by agreement")
    assert "cot" not in agreement
    assert agreement["debate"] == {
        "Half or fewer": "0% of 2",
        "A majority": "50% of 2",
        "All": "67% of 3",
    }
    assert page.table("Any agent right")["debate"] == {
        "Any agent right": "71.4%",
        "In round 1": "71.4%",
        "Final answer right": "42.9%",
        "Found, then lost": "2",
    }


def test_a_right_reply_that_was_passed_over_counts_as_found(report, tmp_path):
    replies = iter(["The answer is 5.", "The answer is 4."])
    model = ScriptedModel(lambda call: next(replies))
    question = [{"question": "What is 2 plus 2?", "gold": "4"}]
    shape = {"agents": 1, "rounds": 1, "candidates": 2, "concurrency": 1}
    moot.evaluate(question, method="mlc", model=model, out=tmp_path / "run", **shape)
    assert report(tmp_path / "run").table("Any agent right")["mlc"] == {
        "Any agent right": "100.0%",
        "In round 1": "100.0%",
        "Final answer right": "0.0%",
        "Found, then lost": "1",
    }


def test_the_page_names_the_model_behind_a_table_but_no_folder(hosted, server, small, tmp_path):
    folder = {"model": small.replace("local:", "vllm:"), "base_url": server.url}
    tables = {"mine": {"model": hosted["model"], "base_url": server.url}, "tuned": folder}
    tables["far"] = folder | {"model": "vllm:/only/on/the/server"}
    run = moot.evaluate(
        "example", limit=1, method="debate", model=list(tables), models=tables, out=tmp_path / "run"
    )
    page = moot.write_report(run.folder).read_text("utf-8")
    assert f"Models:</span> mine ({hosted['model']}), tuned, far" in page
    assert "/only/on" not in page + (run.folder / "run.json").read_text()
    assert small.removeprefix("local:") not in page + (run.folder / "run.json").read_text()


def test_a_debate_that_stopped_early_keeps_its_answer(known, report, tmp_path):
    moot.evaluate(method="debate", lead=2, out=tmp_path, **known)
    page = report(tmp_path)
    # The first two agents agree on steady, misled and broken, which therefore stay right.
    assert page.table("Accuracy by round")["debate"] == {"Round 1": "37.5%", "Round 2": "62.5%"}
    assert page.table("Fixed and spoiled")["debate"]["Spoiled"] == "0"
    assert "Paired tests" not in page.sections


@pytest.mark.slow
def test_every_seed_is_counted(known, report, tmp_path):
    moot.compare(methods="debate", repeats=2, out=tmp_path, **known)
    page = report(tmp_path)
    assert page.table("Methods")["debate"]["Seeds"] == "2"
    assert page.table("Fixed and spoiled")["debate"]["Fixed"] == "4"


def test_several_folders_are_compared_with_cost_where_priced(known, report, tmp_path):
    folders = [tmp_path / "priced", tmp_path / "free"]
    priced, _ = (moot.evaluate(method="cot", out=folder, **known) for folder in folders)
    run = json.loads((folders[0] / "run.json").read_text())
    run["prices"] = {model: {"input": 2, "output": 2} for model in priced.usage.by_model}
    write_manifest(folders[0] / "run.json", run)
    page = report(*folders)
    costs = {label: row["Cost per 1,000"] for label, row in page.table("Methods").items()}
    assert costs["free: cot"] == "–"
    expected = 1000 * 2e-6 * priced.usage.total_tokens / 8
    assert float(costs["priced: cot"]) == pytest.approx(expected, abs=0.005)
    assert page.table("Paired tests")["free: cot"]["Against"] == "priced: cot"


def test_an_unfinished_comparison_shows_what_it_has(known, report, tmp_path):
    moot.compare(methods="cot,self-consistency", out=tmp_path, **known)
    (tmp_path / "self-consistency/seed-1/results.jsonl").write_text('{"index": 0, "id": "ste')
    page = report(tmp_path)
    assert list(page.sections) == ["Verdict", "Methods", "Transcripts"]
    assert "unfinished" in page.sections["Verdict"]
    assert page.table("Methods")["cot"]["Right, of all it graded"] == "50.0% of 8"


@pytest.mark.filterwarnings("ignore:No question has a gold")
def test_questions_without_gold_answers_have_no_accuracy(known, report, tmp_path):
    moot.evaluate(**known | {"data": ["Case steady?"]}, method="debate", out=tmp_path)
    page = report(tmp_path)
    assert list(page.sections) == ["Verdict", "Methods", "Transcripts"]
    assert list(page.table("Methods")["debate"]) == ["Calls", "Tokens", "Errors", "No answer"]


def test_open_answers_have_agreement_but_no_graded_rounds(known, report, tmp_path):
    model = ScriptedModel(lambda call: "[[1, 2], [3]]" if call.template == "group" else "Yes.")
    moot.evaluate(**known | {"model": model}, method="debate", answer_type="open", out=tmp_path)
    page = report(tmp_path)
    assert page.table("Accuracy by agreement")["debate"]["A majority"] == "100% of 8"
    assert not {"Accuracy by round", "Fixed and spoiled", "Any agent right"} & set(page.sections)


def test_a_graph_with_no_turns_has_an_accuracy(known, report, tmp_path):
    def own(resources):
        graph = StateGraph(dict).add_node("guess", lambda state: {"answer": "1"})
        return graph.add_edge(START, "guess")

    moot.evaluate(method=own, out=tmp_path, **known)
    page = report(tmp_path)
    assert list(page.sections) == ["Verdict", "Methods", "Transcripts"]
    assert page.table("Methods")["own"]["Accuracy"] == "100.0%"


@pytest.mark.parametrize(
    ("rounds", "right", "votes"),
    [
        (["112", "112"], True, (True, True)),
        (["122"], True, (True,)),  # A weighted vote overruled the majority.
        (["221", "123", "111"], True, (False, False, True)),  # The tie goes by earlier support.
    ],
)
def test_votes_on_turns_that_a_graph_did_not_group(rounds, right, votes):
    turns = [
        {"round": n, "agent": agent, "answer": answer, "group": None, "correct": answer == "1"}
        for n, answers in enumerate(rounds, 1)
        for agent, answer in enumerate(answers, 1)
    ]
    assert Outcome.of({"correct": right, "agreement": 1.0, "turns": turns}).votes == votes


def moves_in(rounds, **later):
    """1 is right, "-" is no answer, and "!" is a failed call."""
    turns = [
        {"round": n, "agent": agent, "group": None, "correct": answer == "1"}
        | {"answer": answer if answer.isdigit() else None, "error": "down" * (answer == "!")}
        | (later if n > 1 else {})
        for n, answers in enumerate(rounds, 1)
        for agent, answer in enumerate(answers, 1)
    ]
    moves = Outcome.of({"correct": False, "agreement": 1.0, "turns": turns}).moves
    return {move.name for move in +moves}


@pytest.mark.parametrize(
    ("rounds", "later", "moves"),
    [
        (["122", "2"], {}, {"RIGHT_TO_WRONG", "OUTNUMBERED", "YIELDED"}),
        (["122", "3"], {}, {"RIGHT_TO_WRONG", "OUTNUMBERED"}),
        (["122", "1"], {}, {"STAYED_RIGHT", "OUTNUMBERED"}),
        (["123", "2"], {}, {"RIGHT_TO_WRONG"}),
        (["1--", "-"], {}, {"RIGHT_TO_WRONG"}),
        (["122", "2"], {"wave": 2, "heard": [1, 2]}, {"RIGHT_TO_WRONG"}),
        (["122", "!"], {}, set()),
        (["211", "1", "2"], {}, {"WRONG_TO_RIGHT", "RIGHT_TO_WRONG"}),
    ],
)
def test_an_agent_yields_only_to_a_wrong_majority_that_it_heard(rounds, later, moves):
    assert moves_in(rounds, **later) == moves


def test_a_group_with_no_debates_is_not_plotted(monkeypatch):
    monkeypatch.setattr(plots, "bars", lambda series, *_, **__: series)
    found = debates.sections({"vote": [Outcome(False, agreement=1.0)]})
    [series] = next(section.blocks[0] for section in found if section.blocks)
    assert (series.x, series.y) == (["All"], [0.0])


@pytest.mark.parametrize("method", ["cmad", "mlc"])
def test_training_folders_bring_their_own_sections(method, compared, report, tmp_path, monkeypatch):
    def sections(folders):
        return [Section("Training", f"<{folders[0].name}>")]

    monkeypatch.setattr(f"moot.trainers.{method}.report.sections", sections)
    write_manifest(
        tmp_path / "trained/run.json",
        {"kind": f"train {method}", "settings": {}, "fingerprints": {}, "questions": 1},
    )
    alone = report(tmp_path / "trained")
    assert list(alone.sections) == ["Training"]
    assert "&lt;trained&gt;" in alone.sections["Training"]
    titles = list(report(tmp_path / "trained", compared).sections)
    assert [titles[0], *titles[-2:]] == ["Verdict", "Training", "Transcripts"]


def test_no_id_is_used_twice(compared, report):
    ids = re.findall(r' id="([^"]+)"', report(compared).html)
    assert len(ids) == len(set(ids)) > 20


def test_bad_paths_give_a_message(compared, tmp_path):
    with pytest.raises(InputError, match="not a run's folder"):
        moot.write_report(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        moot.write_report(compared, out=tmp_path / "file/report.html")
