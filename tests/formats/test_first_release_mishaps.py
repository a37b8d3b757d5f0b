"""Runs that Moot 0.1 got wrong, in version-1-mishaps.zip, which never changes.

Their model answered 4, except in `aborted` and `thinking`, where every reply was empty, and in
`currency`, an adaptive debate that stopped when $100 seemed to agree with €100.
"""

import shutil
from pathlib import Path

import pytest

import moot

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TOTAL = {"question": "Total", "gold": "12"}


def questions(count, gold="gold", **others):
    return [{"question": f"What is {n} plus 2?", gold: "4", **others} for n in range(count)]


@pytest.fixture
def resume(tmp_path, server):
    shutil.unpack_archive(Path(__file__).with_name("version-1-mishaps.zip"), tmp_path)
    server.reply = lambda _: "The answer is 4."

    def evaluate(name, data, **settings):
        served = {"method": "cot", "model": "vllm:a", "base_url": server.url}
        return moot.evaluate(data, out=tmp_path / name, **served | settings)

    return evaluate


def test_aborted_replies_are_asked_for_again(resume, server):
    server.fault = lambda _: (400, "No.", {})
    assert resume("aborted", questions(4)).n_degraded == 4
    server.fault = lambda _: None
    found = resume("aborted", questions(4))
    assert (found.n, found.accuracy, found.n_degraded, len(server.answered)) == (4, 1, 0, 4)


def test_until_then_they_are_pointed_out(resume, tmp_path):
    assert "The same command retries them." in moot.load_run(tmp_path / "aborted").warnings[-1]


def test_replies_that_were_all_thinking_are_asked_for_again(resume):
    found = resume("thinking", questions(8), limit=8)
    assert (found.n, found.accuracy) == (8, 1)


@pytest.mark.parametrize(
    ("name", "data", "limit", "calls"),
    [
        ("label", questions(3, "label"), None, 0),
        ("total", [*questions(3), TOTAL], None, 0),
        ("sampled", [*questions(3), TOTAL], 3, 1),
    ],
)
def test_a_file_that_is_read_better_today_resumes(resume, server, name, data, limit, calls):
    for _ in range(2):
        found = resume(name, data, limit=limit)
        assert (found.n, found.accuracy, len(server.requests)) == (3, 1, calls)
        assert list(found.to_pandas()["gold"]) == ["4"] * 3


def test_so_does_its_comparison(resume, server, tmp_path):
    served = {"model": "vllm:a", "base_url": server.url, "out": tmp_path / "compared"}
    found = moot.compare([*questions(3), TOTAL], methods=["cot"], **served)
    assert {arm.accuracy for arm in found.arms} == {1} and server.requests == []


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("passage", questions(3, passage="One."), "showed no model the passages"),
        ("middle", [*questions(1), TOTAL, *questions(3)[1:]], "read other rows"),
        ("total", [*questions(2), TOTAL], "the data changed"),
        ("label", questions(4, "label"), "the data changed"),
    ],
)
def test_where_its_rows_would_be_wrong_the_cause_is_given(resume, name, data, cause):
    with pytest.raises(moot.InputError, match=f"{cause}.*Nothing was changed. Choose another"):
        resume(name, data)


def test_earlier_rows_gain_the_other_columns(resume):
    found = resume("topic", questions(4, topic="sums"), limit=4)
    assert list(found.to_pandas()["topic"]) == ["sums"] * 4


def test_a_debate_that_stopped_on_a_false_agreement_goes_on(resume, server):
    server.reply = lambda _: "The answer is $100."
    data = [{"question": "What does it cost?", "gold": "$100"}]
    [row] = resume("currency", data, method="debate", lead=2).rows()
    assert [turn["answer"] for turn in row["turns"]][:3] == ["$100", "€100", "$100"]
    assert len(server.requests) == len(row["turns"]) - 2 and "outdated" not in row
