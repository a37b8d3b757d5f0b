"""What MLC learns, on scripted agents whose best roles are known."""

from dataclasses import replace
from statistics import fmean

import pytest
import torch

import moot
from benchmarks.mlc_games import GAMES, HELD_OUT, LAYOUT, POOL, ROLES, problems, two_step_game
from moot.learned.mlc.latent import DISTANCE_CAP
from moot.learned.mlc.team import Team
from moot.nodes.mlc.observation import embedding, observe, place
from moot.records import Turn
from moot.settings import MlcSettings
from moot.trainers.mlc.adapters import score
from moot.trainers.mlc.episodes import Batch, Episode
from moot.trainers.mlc.learner import Learner

TALENTS, EXPERTS = GAMES["talents"], GAMES["experts"]
learning = pytest.mark.learning


def held_out_episodes(team, count):
    settings = MlcSettings(out=team, **Team(team).defaults)
    run = moot.evaluate(HELD_OUT[:count], method="mlc", model=TALENTS.model(), team=team, **LAYOUT)
    rows = sorted(run.rows(), key=lambda row: row["index"])
    for row in rows:
        last = [t["correct"] for t in row["turns"] if t["round"] == 2 and t["chosen"]]
        row |= {"rewards": [0, fmean(last)], "seed": 0}
    return [Episode.read(HELD_OUT[row["index"]], row, POOL, settings) for row in rows]


@pytest.fixture(scope="module")
def episodes(trained):
    return held_out_episodes(trained.folder, 25)


def learner_for(episodes, **changes):
    settings = MlcSettings(out="unused", replay_batch=16, **changes)
    replay = Batch.join([episode.tensors for episode in episodes])
    prompts = torch.stack([embedding(ROLES[role], settings.sentence_embedder) for role in POOL])
    return Learner(settings, replay, prompts), replay


def advantage_gap(team, episodes):
    right = {True: [], False: []}
    for advantage, turn, episode in score(Team(team).controller, episodes):
        right[advantage > 0].append(episode.tensors.right[place(turn)].item())
    return fmean(right[True]) - fmean(right[False])


@pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)
def test_baselines_from_the_rule_are_what_the_graph_gives(game):
    def stances(question, round, agent):
        return list(ROLES)[agent - 1]

    assert game.earned(HELD_OUT[:10]) == pytest.approx(game.worth(HELD_OUT[:10], stances))


def test_an_advocate_insists_in_the_first_round_or_no_one_could_follow_it():
    result = moot.ask(HELD_OUT[0].question, method="mlc", model=EXPERTS.model(), **LAYOUT)
    assert ["I insist" in turn.text for turn in result.rounds()[0]] == [False, True, False]


def test_a_briefly_trained_team_beats_every_shared_role(trained, episodes):
    earned = fmean(episode.row["rewards"][-1] for episode in episodes)
    assert earned > TALENTS.best_shared_role(HELD_OUT[:25]) + 0.1


@learning
def test_agents_find_their_own_best_roles_in_four_seeds_of_five(tmp_path):
    best, shared = TALENTS.worth(HELD_OUT, TALENTS.best), TALENTS.best_shared_role(HELD_OUT)
    teams = [TALENTS.train(tmp_path / str(seed), seed, iterations=5).folder for seed in range(5)]
    earned = [TALENTS.earned(HELD_OUT, team=team) for team in teams]
    assert sum(reward >= max(0.95 * best, shared + 0.1) for reward in earned) >= 4, earned


@learning
def test_a_team_that_reads_the_topic_beats_every_fixed_assignment(tmp_path):
    fixed = EXPERTS.best_fixed(HELD_OUT)
    teams = [EXPERTS.train(tmp_path / str(seed), seed).folder for seed in range(5)]
    earned = [EXPERTS.earned(HELD_OUT, team=team) for team in teams]
    assert sum(reward > fixed for reward in earned) >= 4, (earned, fixed)


@pytest.mark.slow
@pytest.mark.parametrize(("mixer", "payoff"), [("qmix", 8), ("sum", 7)])
def test_the_two_step_game(tmp_path, mixer, payoff):
    assert two_step_game(tmp_path, mixer) == payoff


def test_replies_of_positive_advantage_are_right_more_often(trained, episodes):
    assert advantage_gap(trained.folder, episodes) > 0.1


@learning
def test_and_so_they_are_among_three_candidates(tmp_path):
    team = TALENTS.train(tmp_path, roles=POOL, episodes=40, iterations=2, candidates=3).folder
    assert advantage_gap(team, held_out_episodes(team, 25)) > 0.1


def test_swapping_two_agents_latents_changes_their_role_values(trained, episodes):
    controller = Team(trained.folder).controller
    values = controller(episodes[0].tensors.debates)
    swapped = controller.agents.value_roles(
        values.history, values.z[:, :, [1, 0, 2]], controller.roles
    )
    shift = swapped - values.roles
    change = (shift - shift.mean(-1, keepdim=True)).abs().amax((0, 1, 3))  # Not a mere offset.
    assert change[0] > 0.005 and change[1] > 0.005 and change[2] < 1e-6


def test_differentiation_moves_the_latents_apart(episodes):
    def distance(**changes):
        learner, replay = learner_for(episodes, **changes)
        return [learner.update(replay) for _ in range(60)][-1]["latent_distance"]

    assert distance() > 1.5 * distance(differentiation=False)


@learning
def test_the_differentiation_loss_stays_bounded(episodes):
    learner, replay = learner_for(episodes)
    history = [learner.update(replay) for _ in range(10_000)]
    floor = -1.1 * learner.settings.dissimilarity_weight * 6 * DISTANCE_CAP
    assert all(floor < terms["differentiation"] < 0.05 for terms in history)
    assert max(terms["latent_distance"] for terms in history) < 10


def test_acting_and_training_see_the_same_values(trained, episodes):
    """While a round is being chosen, its turns have no group and no later round exists."""
    controller, episode = Team(trained.folder).controller, episodes[0]
    settings = MlcSettings(out="unused")

    def seen(turns):
        return controller(observe(episode.task, turns, settings, POOL, settings.sentence_embedder))

    whole = controller(episode.tensors.debates)
    first = [Turn(**{**turn.model_dump(), "group": None}) for turn in episode.turns[:3]]
    torch.testing.assert_close(seen([]).roles[:, 0], whole.roles[:, 0])
    torch.testing.assert_close(seen(first).replies[:, 0], whole.replies[:, 0])
    torch.testing.assert_close(seen(first).roles[:, 1], whole.roles[:, 1])


@pytest.mark.parametrize("mixer", ["qmix", "sum", "none"])
def test_padding_changes_no_loss(episodes, mixer):
    """A debate that stopped after one round teaches the same, whatever its second round holds."""
    learner, replay = learner_for(episodes, mixer=mixer)
    replay.debates.sampled[:, 1], replay.right[:, 1] = False, torch.nan
    before = learner.value_losses(replay, learner.controller(replay.debates))
    replay.reward[:, 1], replay.debates.role[:, 1], replay.debates.clock[:, 1] = 99, 2, 7
    assert learner.value_losses(replay, learner.controller(replay.debates)) == before


def test_gold_answers_never_reach_the_networks(episodes):
    episode, settings = episodes[0], MlcSettings(out="unused")
    flipped = [{**turn, "correct": not turn["correct"]} for turn in episode.row["turns"]]
    problem = replace(problems(0, 1)[0], gold="999")
    other = Episode.read(problem, {**episode.row, "turns": flipped}, POOL, settings)
    assert all(map(torch.equal, other.tensors.debates, episode.tensors.debates))
    assert not torch.equal(other.tensors.right, episode.tensors.right)


def test_a_saved_learner_goes_on_exactly_as_one_that_never_stopped(episodes, tmp_path):
    (unbroken, replay), (resumed, _) = learner_for(episodes), learner_for(episodes)
    for _ in range(3):
        unbroken.update(replay)
    unbroken.save(tmp_path / "state")
    resumed.load(tmp_path / "state")
    assert [resumed.update(replay) for _ in range(3)] == [unbroken.update(replay) for _ in range(3)]
