"""Tuning tells the truth about itself, on pools whose truth is known."""

import random
from statistics import fmean

import numpy as np

from moot.learned.tuned_policy import Design, Member
from moot.tuning.choice import Aim, validate
from moot.tuning.confidence import learn_then_test
from moot.tuning.pool import Pool, Question, Sample
from moot.tuning.trials import Trials, _Simulator


def pool_of(accuracies, questions, samples, seed):
    dice = random.Random(seed)
    members = [Member(model=f"m{n}", calls=samples) for n in range(len(accuracies))]

    def sample(accuracy):
        answer = 0 if dice.random() < accuracy else dice.randint(1, 3)
        return Sample(str(answer), answer, answer == 0, cost=1)

    def replies():
        pairs = zip(members, accuracies, strict=True)
        return {(one.model, None): [sample(p) for _ in range(samples)] for one, p in pairs}

    return Pool([Question(str(n), replies()) for n in range(questions)], members)


async def test_the_luck_of_the_best_of_many_equals_is_not_reported():
    found = [await validate(Trials(pool_of([0.6] * 12, 60, 1, seed)), Aim()) for seed in range(12)]
    # On the questions that chose it, the best of twelve scores about 70%.
    assert abs(fmean(one.tuned.mean("is_right") for one in found) - 0.6) < 0.04


async def test_a_weaker_member_is_not_taken_for_being_cheap():
    pool = pool_of([0.9, 0.75], 100, 6, seed=0)
    for question in pool.questions:
        question.samples["m1", None] = [s._replace(cost=0.1) for s in question.samples["m1", None]]
    design = (await validate(Trials(pool, orders=2), Aim("cost"))).choice.chosen.design
    assert "m0" in design.models() or len(design.seats()) > 2


async def test_remembering_patterns_changes_no_trial():
    pool = pool_of([0.5, 0.5, 0.7], 80, 3, seed=0)
    first, second, dear = pool.members
    design = Design(
        members=(first, second.model_copy(update={"weight": 1.6})), lead=2, escalate=dear
    )
    remembered = await Trials(pool, orders=1).run(design, range(80))
    afresh = [[await _Simulator(design, pool).trial(question, 0)] for question in pool.questions]
    assert remembered.trials == afresh


def test_a_threshold_keeps_its_promise_where_a_naive_one_would_not():
    dice, broken, naive, found = np.random.default_rng(0), 0, 0, 0
    levels = np.linspace(0.99, 0.8, 20)
    true_error = {level: np.mean(1 - levels[: n + 1]) for n, level in enumerate(levels)}
    for _ in range(200):
        confidence = dice.choice(levels, 600)
        is_wrong = (dice.random(600) > confidence).astype(float)
        if (threshold := learn_then_test(confidence, is_wrong, 0.07)).was_found:
            found += 1
            broken += true_error[threshold.value] > 0.07
        passing = [level for level in levels if is_wrong[confidence >= level].mean() <= 0.07]
        naive += true_error[min(passing)] > 0.07
    assert found > 100 and broken <= 20 < naive


def test_a_question_counts_once_however_many_orders_it_was_tried_in():
    sure, is_wrong = np.full((30, 12), 0.9), np.zeros((30, 12))
    assert not learn_then_test(sure, is_wrong, 0.05).was_found
    assert learn_then_test(sure, is_wrong, 0.1).was_found
    is_wrong[:3, 1:] = 1  # Only the first order was lucky.
    assert not learn_then_test(sure, is_wrong, 0.1).was_found


async def test_a_member_that_cannot_be_afforded_does_not_spoil_the_team():
    pool = pool_of([0.97, 0.65, 0.65, 0.65], 100, 4, seed=0)
    for question in pool.questions:
        question.samples["m0", None] = [s._replace(cost=50) for s in question.samples["m0", None]]
    design = (await validate(Trials(pool, orders=1), Aim(max_cost=6))).choice.chosen.design
    assert sorted(design.models()) == ["m1", "m2", "m3"]
