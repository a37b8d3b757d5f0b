"""Which replies adapters learn from, in a game where agents fall for the same wrong answer."""

import random
import re
from dataclasses import replace

import pytest

from benchmarks.mlc_games import problems, questions
from moot.learned.mlc.team import Team
from moot.settings import MlcSettings
from moot.storage.rows import read_rows
from moot.testing import ScriptedModel
from moot.trainers.mlc.adapters import score, select
from moot.trainers.mlc.episodes import Episode


def errs_alike(call):
    question = questions()[re.findall(r"Question: (.*)", call.prompt)[0]]
    is_a_trap = question.topic != 0
    is_right = random.Random(call.seed).random() < (0.3 if is_a_trap else 0.9)
    return f"The answer is {question.gold + (not is_right)}."


def scored(run, data, **settings):
    team, settings = Team(run.folder), MlcSettings(out=run.folder, **settings)
    rows, roles = read_rows(run.folder / "iteration-1/episodes"), list(team.manifest.roles)
    episodes = [Episode.read(data[row["index"]], row, roles, settings) for row in rows]
    return score(team.controller, episodes)


def test_no_wrong_reply_is_taken_and_every_lone_right_one_is(tiny):
    data = problems(0, 12)
    replies = scored(tiny(data=data, model=ScriptedModel(errs_alike)), data)

    def is_right(turn, episode):
        return turn.answer == episode.row["gold"]

    def is_lone(reply):
        beside = [turn for turn in reply.episode.turns if turn.round == reply.turn.round]
        return [turn for turn in beside if is_right(turn, reply.episode)] == [reply.turn]

    def taken(by_gold):
        return [reply for agent in (1, 2, 3) for reply in select(replies, agent, 99, by_gold)]

    lone = sum(map(is_lone, replies))
    assert all(is_right(*reply[1:]) for reply in taken(True))
    assert sum(map(is_lone, taken(True))) == lone > sum(map(is_lone, taken(False)))
    assert not all(is_right(*reply[1:]) for reply in taken(False))
    assert all(is_lone(select(replies, agent, 1, True)[0]) for agent in (1, 2, 3))


@pytest.mark.parametrize(("grade", "agents"), [("Yes", 2), ("No", 0)])
def test_an_open_reply_counts_only_beside_an_answer_that_was_graded_right(tiny, grade, agents):
    judge = ScriptedModel(lambda call: grade if call.template != "group" else "[[1, 2], [3]]")
    data, settings = problems(0, 1), {"answer_type": "open", "rounds": 1}
    model = ScriptedModel(["Add them up.", "Take the sum.", "Subtract."])
    replies = scored(tiny(data=data, model=model, judge=judge, **settings), data, **settings)
    valued = [reply._replace(advantage=1) for reply in replies]
    assert sum(len(select(valued, agent, 9, True)) for agent in (1, 2, 3)) == agents


def test_a_question_with_no_gold_is_left_out_with_a_warning(tiny):
    data = [*problems(0, 2), replace(problems(2, 1)[0], gold=None)]
    with pytest.warns(UserWarning, match="1 of 3 questions have none. Left out: 2"):
        run = tiny(data=data)
    assert run.history[0].training.debates == 2 and len(run.warnings) == 1
