import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import moot
from benchmarks.policies import table
from moot.graphs import METHODS
from moot.testing import ScriptedModel
from tests.support import ROOT, sums

POOL = ROOT.parent / "shared/data/pools/svamp.jsonl.gz"
VERDICT = (
    "answer",
    "reply",
    "votes",
    "agreement",
    "backing",
    "tie",
    "stop_reason",
    "correct",
    "usage",
)
REPLIES = [f"The answer is {answer}." for answer in (2, 2, 3, "3.0", 4)] + ["I cannot say."]


def noisy(name="a"):
    """Its reply depends on the whole call, as a real model's does."""

    def script(call):
        if call.template == "strategies":
            return "\n".join(f"{n}. Solve it by way {way}." for n, way in enumerate("abcde", 1))
        return random.Random(f"{name} {call.seed} {call.prompt}").choice(REPLIES)

    return ScriptedModel(script, name=name)


def verdicts(found):
    rows = sorted(found.rows(), key=lambda row: row["index"])
    return [{key: row.get(key) for key in VERDICT} | {"turns": _turns(row)} for row in rows]


def _turns(row):
    return [
        [turn[key] for key in ("round", "agent", "text", "heard", "wave")] for turn in row["turns"]
    ]


def run(count=4, **given):
    return moot.evaluate(sums(count), **{"model": noisy(), "progress": False, **given})


def odd(turn):
    return "It is odd." if turn.answer == "3" else None


STOPS = st.sampled_from([{}, {"lead": 1}, {"lead": 2}, {"lead": 3}])
VOTES = st.sampled_from([{}, {"vote": "all-rounds"}, {"vote": "weighted", "weights": [1, 2.5]}])
seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)


@seeded
@pytest.mark.filterwarnings("ignore")
@given(
    st.sampled_from(list(METHODS)),
    STOPS,
    VOTES | st.just({"vote": "judge"}),
    st.sampled_from(["full", "ring", "star", "relay"]),
    st.sampled_from([{}, {"escalate": noisy("dear")}, {"check": odd}, {"budget_calls": 5}]),
    st.integers(0, 99),
)
def test_any_policy_replays_to_the_live_graphs_verdict(method, stop, vote, topology, more, seed):
    team = {"model": [noisy("a"), noisy("b")], "agents": 4, "topology": topology}
    live = run(2, method=method, seed=seed, **team, **stop, **vote, **more)
    # Naming the topology makes the replay run the plan and the stop again, and not only the rule.
    assert verdicts(moot.replay(live.folder, topology=topology)) == verdicts(live)
    assert verdicts(moot.replay(live.folder)) == verdicts(live)


@seeded
@pytest.mark.filterwarnings("ignore")
@given(
    st.sampled_from(["self-consistency", "debate", "agora", "cmad", "mlc", "self-contrast"]),
    STOPS,
    VOTES,
    st.sampled_from([{}, {"rounds": 1}]),
    st.integers(0, 99),
)
def test_a_replay_under_another_policy_is_what_the_graph_would_do(method, stop, vote, less, seed):
    shared = {"method": method, "model": [noisy("a"), noisy("b")], "seed": seed}
    whole, live = run(2, **shared), run(2, **shared, **stop, **vote, **less)
    assert verdicts(moot.replay(whole.folder, **stop, **vote, **less)) == verdicts(live)


def test_members_can_be_dropped_reordered_or_escalated_to():
    a, b, dear = map(noisy, ("a", "b", "dear"))
    whole = run(method="self-consistency", model=[a, b, dear], samples=9)
    live = run(method="self-consistency", model=[b, a], samples=4, lead=2, escalate=dear)
    replayed = moot.replay(whole.folder, model=["b", "a"], samples=4, lead=2, escalate="dear")
    assert verdicts(replayed) == verdicts(live) and "dear" in live.usage.by_model
    assert verdicts(moot.replay(replayed.folder)) == verdicts(live)


@pytest.mark.parametrize(
    ("change", "missing"),
    [
        ({"rounds": 3}, "later turns"),
        ({"agents": 4}, "more replies from a"),
        ({"agents": 2}, "heard other turns"),
        ({"topology": "relay"}, "heard other turns"),
        ({"check": lambda turn: "No."}, "heard other turns"),
    ],
)
def test_what_was_not_recorded_is_said_and_never_guessed(change, missing):
    stored = run(method="debate")
    with pytest.warns(UserWarning, match=f"4 of 4 questions need what was not recorded.*{missing}"):
        found = moot.replay(stored.folder, **change)
    assert (found.n_errors, found.accuracy) == (4, None) and missing in found.warnings[0]


def test_a_judges_ruling_that_was_never_asked_for_is_not_recorded():
    stored = run(method="self-consistency")
    with pytest.warns(UserWarning, match="a reply to the judge prompt"):
        assert moot.replay(stored.folder, vote="judge").n_errors


def test_another_reader_grader_stop_and_rule():
    stored = run(method="debate", rounds=3)
    folder = stored.folder
    assert moot.replay(folder, reader=lambda text: "2").accuracy == 1 / 4
    assert moot.replay(folder, grader=lambda problem, result: problem.id != "1").accuracy == 3 / 4
    assert len(moot.replay(folder, stop=lambda *_: "at once").to_pandas(by="turn")) == 4 * 3
    assert set(moot.replay(folder, vote=lambda *_: "9").to_pandas()["answer"]) == {"9"}


def test_a_runs_own_grader_and_rule_are_not_replaced_in_silence():
    stored = run(method="debate", vote=lambda *_: "9", grader=lambda *_: True)
    assert verdicts(moot.replay(stored.folder)) == verdicts(stored)
    with pytest.warns(UserWarning, match="own rule"):
        assert moot.replay(stored.folder, rounds=1).n_errors == 4
    with pytest.warns(UserWarning, match="not graded"):
        assert moot.replay(stored.folder, vote="majority").accuracy is None


def test_the_command_needs_no_model_and_its_folder_is_reported_and_compared(cli, tmp_path):
    run(8, method="self-consistency", out=tmp_path / "a")
    before = (tmp_path / "a/results.jsonl").read_bytes()
    done = cli("replay", "a", "--lead", "2", "--json")
    assert json.loads(done.out)["label"] == "self-consistency+lead=2"
    assert "self-consistency+lead=2" in cli("compare", "a", "a-replay").out
    assert cli("report", "a", "a-replay").status == 0
    assert "would overwrite" in cli("replay", "a-replay", "--out", "a").err
    assert (tmp_path / "a/results.jsonl").read_bytes() == before
    with pytest.raises(moot.InputError, match="`moot replay` made it"):
        run(8, method="self-consistency", lead=2, out=tmp_path / "a-replay")
    with pytest.raises(moot.InputError, match="cannot change temperature"):
        moot.replay(tmp_path / "a", temperature=0)


def test_a_comparison_is_replayed_arm_by_arm():
    stored = moot.compare(sums(3), "debate,dmad", model=noisy())
    regraded = moot.replay(stored.arms[0].runs[0].folder.parents[1], grader=lambda *_: True)
    assert [arm.accuracy for arm in regraded.arms] == [1] * len(stored.arms)
    shorter = moot.replay(stored.arms[0].runs[0].folder.parents[1], rounds=1)
    assert {arm.label: len(arm.runs[0].to_pandas(by="turn")) / 3 for arm in shorter.arms} == {
        "debate+rounds=1": 3,
        "dmad+rounds=1": 3,
    }


@pytest.mark.skipif(not POOL.exists(), reason="the recorded replies are absent")
async def test_a_lead_on_recorded_replies():
    found = await table(POOL, orders=6)
    six, lead, team = (
        found[name] for name in ("OLMo, vote of six", "OLMo, lead of 2", "Both, lead of 2")
    )
    assert lead.mean("is_right") == pytest.approx(six.mean("is_right"), abs=0.01)
    assert lead.mean("calls") < 2 / 3 * six.mean("calls")
    assert team.mean("is_right") > six.mean("is_right") + 0.05 and team.mean("cost") < six.mean(
        "cost"
    )


def test_one_model_of_a_team_takes_the_seats_that_were_recorded_for_it():
    team = {"model": [noisy("a"), b := noisy("b")], "vote": "weighted", "weights": [1, 3]}
    whole = run(method="self-consistency", **team)
    alone = run(method="self-consistency", model=b, samples=3, vote="weighted", weights=3)
    replayed = moot.replay(whole.folder, model="b")
    assert verdicts(replayed) == verdicts(alone) and replayed.label.endswith("+model=b")
