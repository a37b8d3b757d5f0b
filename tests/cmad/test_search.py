"""Training by what a strategy adds to the plain prompt, with scripted models."""

import json
import random
import re
import shutil

import pytest

import moot
from moot.files import read_lines
from moot.learned.cmad.library import PLAIN, Strategy
from moot.testing import ScriptedModel
from moot.trainers.cmad.credit import Scores, with_the_vote
from tests.support import sums

USEFUL = "Count upward slowly."
IGNORED = (
    *("Dance it out.", "Tap it in Morse code.", "Sing a shanty.", "Consult the stars."),
    *("Bake a cake.", "Fold some paper.", "Knit a scarf.", "Flip a coin.", "Paint a mural."),
    *("Juggle oranges.", "Meditate beforehand."),
)


def asked_in(call):
    """The number in the last question, which is the one that a small model answers."""
    return int(re.findall(r"What is (\d+)", call.prompt)[-1])


def world(ways=(USEFUL, *IGNORED), plain=0.3, chances=((USEFUL, 0.8),), aligned=IGNORED[0]):
    """A model whose chance of a right reply depends on the strategy in its prompt."""

    def script(call):
        dice = random.Random(f"{call.seed} {call.prompt}")
        if call.template == "strategies":
            return "\n".join(f"{n}. {way}" for n, way in enumerate(dice.sample(ways, 3), 1))
        if call.template == "align":
            return aligned
        chance = next((chance for text, chance in chances if text in call.prompt), plain)
        gold = asked_in(call) + 2
        return f"The answer is {gold if dice.random() < chance else dice.randint(1000, 9999)}."

    return ScriptedModel(script)


@pytest.fixture
def train(tmp_path):
    def run(model, data=None, out="run", **settings):
        data = data or sums(105)
        return moot.train_cmad(data, model=model, out=tmp_path / out, rounds=1, **settings)

    return run


def served(training):
    manifest = json.loads((training.folder / "generator.json").read_text())
    return [Strategy(**strategy) for strategy in manifest["strategies"]]


@pytest.mark.parametrize("seed", range(3))
def test_one_useful_strategy_is_found_among_eleven_that_agents_ignore(train, seed):
    training = train(model := world(), seed=seed)
    assert served(training) == [Strategy(text=USEFUL)]
    assert "so training helped" in training.summary() and USEFUL in training.summary()
    proposed = [one for one in training.iterations[1].records if one.origin == "generator"]
    reached = sorted(record.gain.questions for record in proposed)
    assert reached[len(reached) // 2] == 12 and reached[-1] == 84  # Most were dropped early.

    model.calls.clear()
    result = moot.ask("What is 500 plus 2?", model=model, generator=training.folder, rounds=1)
    assert result.strategies == [USEFUL] * 3
    assert [call.template for call in model.calls] == ["solve"] * 3


def test_with_no_golds_the_vote_finds_it_and_no_gain_in_accuracy_is_claimed(train):
    training = train(world(), [row["question"] for row in sums(105)])
    assert served(training) == [Strategy(text=USEFUL)]
    assert "only gold answers could tell" in training.summary()


def test_a_strategy_is_found_in_solutions_that_the_plain_reply_missed(train):
    training = train(model := world(IGNORED, aligned=USEFUL))
    assert served(training) == [Strategy(text=USEFUL)]
    assert training.iterations[1].records[0].origin == "solution"
    for call in (call for call in model.calls if call.template == "align"):
        number, answer = re.search(r"What is (\d+).*answer is (\d+)", call.prompt, re.S).groups()
        assert int(answer) == int(number) + 2


def test_a_right_solution_is_shown_where_no_advice_helps_but_never_for_its_own_question(train):
    model = world(IGNORED, chances=[("solved example", 0.9)])
    training = train(model)
    example = served(training)[0].example
    number, answer = map(int, re.findall(r"\d+", example.text)[::2])
    assert answer == number + 2 and "so training helped" in training.summary()

    def ask(question):
        return moot.ask(question, model=model, generator=training.folder, rounds=1)

    assert ask("What is 500 plus 2?").answer == "502"
    assert example.text in ask("What is 500 plus 2?").strategies[0]
    assert example.text not in ask(f"what is {number} plus 2".capitalize()).strategies[0]
    assert served(train(model, out="without", neighbours=False))[0].example is None

    model.calls.clear()
    with pytest.warns(UserWarning, match="shown no solved questions"):
        moot.tune(sums(12), model=model, generator=training.folder, samples=2)
    assert model.calls and not any(example.text in call.prompt for call in model.calls)


def test_a_reply_that_was_right_only_when_asked_again_is_no_solution(train):
    def script(call):
        if call.template in ("strategies", "align"):
            return "\n".join(f"- {way}" for way in IGNORED[:3])
        if call.template == "restate":
            number = int(re.search(r"What is (\d+)", call.messages[0].text)[1])
            return f"The answer is {number + 2}."
        return "Maybe 7777, or 8888?" if "approach" in call.prompt else "The answer is 0."

    records = train(ScriptedModel(script), sums(15)).iterations[1].records
    assert records[0].gain.trained == 1 and "solution" not in {one.origin for one in records}


def test_a_question_that_needs_its_own_instructions_is_not_shown_to_others(train):
    data = [row | {"instructions": f"Context {n}."} for n, row in enumerate(sums(15))]
    records = train(world(), data).iterations[1].records
    assert records and not any(one.strategy.example or one.strategy.neighbours for one in records)


def test_where_every_strategy_does_harm_the_plain_prompt_is_served(train):
    model = world(plain=1, chances=[("Your approach", 0.2)])
    training = train(model, sums(30))
    assert served(training) == [PLAIN] and "training did not help" in training.summary()
    model.calls.clear()
    result = moot.ask("What is 500 plus 2?", model=model, generator=training.folder, rounds=1)
    assert result.answer == "502"
    assert not any("approach" in call.prompt for call in model.calls)


def test_the_untrained_generator_is_served_if_its_strategies_suit_one_question_each(train):
    def script(call):
        number = re.search(r"What is (\d+)", call.prompt)[1]
        if call.template == "strategies":
            return "\n".join(f"- {way[:-1]} from {number} on." for way in IGNORED[:3])
        return f"The answer is {int(number) + 2 if f'from {number} on' in call.prompt else 0}."

    training = train(model := ScriptedModel(script), sums(30))
    assert training.kept == "the untrained generator"
    result = moot.ask("What is 500 plus 2?", model=model, generator=training.folder, rounds=1)
    assert result.answer == "502"

    generator = ScriptedModel(script, name="other")
    training = train(model, sums(30), "apart", generator=generator)
    assert served(training) == [PLAIN] and "give its model as the generator" in training.summary()


def test_a_library_that_loses_on_validation_is_not_served(train):
    data = sums(60)
    keys = sorted(data, key=lambda row: moot.Problem(id="", question=row["question"]).key)
    held_out = {row["question"] for row in keys[:12]}

    def script(call):
        if call.template in ("strategies", "align"):
            return f"1. {USEFUL}\n2. {IGNORED[0]}\n3. {IGNORED[1]}"
        question, number = re.search(r"(What is (\d+).*\?)", call.prompt).groups()
        is_right = (USEFUL in call.prompt) != (question in held_out)
        return f"The answer is {int(number) + 2 if is_right else 0}."

    training = train(ScriptedModel(script), data)
    assert training.iterations[1].kept["chosen"] == 1 and served(training) == [PLAIN]
    assert "training did harm" in training.summary()


TOPICS = {"card": "lost_card", "parcel": "late_parcel", "password": "locked_out"}
TICKETS = [
    {"question": f"{opening} my {topic}{ending}", "gold": label}
    for opening in ("Help with", "A problem with", "I must ask about", "What happened to")
    for ending in ("?", ", please.", " today.")
    for topic, label in TOPICS.items()
]


def copies_its_nearest_neighbour(call):
    if call.template in ("strategies", "align"):
        return "\n".join(f"- {way}" for way in IGNORED[:3])
    shown = re.findall(r"The answer is (\w+)\.", call.prompt)
    return f"The answer is {shown[0] if shown else 'lost_card'}."


def test_solved_neighbours_differ_by_agent_and_are_never_the_questions_own(train, tmp_path):
    model, labels = ScriptedModel(copies_its_nearest_neighbour), list(TOPICS.values())
    training = train(model, TICKETS, labels=labels)
    assert served(training) == [Strategy(neighbours=True)]
    for call in model.calls:
        question = re.findall(r"^Question: (.*)", call.prompt, re.M)[-1]
        assert call.prompt.count(question) == 1

    folder = shutil.move(training.folder, tmp_path / "moved")
    solved = [entry["question"] for entry in read_lines(folder / "solved" / "entries.jsonl")]
    assert len(solved) == 29  # The held-out questions are not among them.
    result = moot.ask(solved[0].upper(), model=model, generator=folder, labels=labels)
    shown = [text for one in result.strategies for text in re.findall(r'"(.*)" The answer', one)]
    assert len(set(shown)) == 9 and solved[0] not in shown

    training = train(model, TICKETS, "without", labels=labels, neighbours=False)
    assert not (training.folder / "solved").exists() and not served(training)[0].neighbours


def test_with_no_golds_a_strategy_that_names_a_label_is_not_tried(train):
    model = ScriptedModel(
        lambda call: (
            "The answer is lost_card."
            if call.template == "solve"
            else f"1. Always pick lost_card.\n2. {IGNORED[0]}\n3. {IGNORED[1]}"
        )
    )
    questions = [ticket["question"] for ticket in TICKETS]
    training = train(model, questions, labels=list(TOPICS.values()))
    assert {one.strategy.text for one in training.iterations[1].records} == set(IGNORED[:2])
    assert training.warnings[0].startswith("Validation is too small")


@pytest.mark.parametrize("is_open", [True, False])
def test_an_answer_that_is_graded_only_as_a_whole_is_still_credited_by_its_gold(train, is_open):
    def script(call):
        if call.template == "grade":
            return "No" if "herring" in call.prompt else "Yes"
        if call.template == "structure":
            return json.dumps({"fish": "herring" if "herring" in call.prompt else "cod"})
        if call.template in ("strategies", "align"):
            return f"1. {USEFUL}\n2. {IGNORED[0]}\n3. {IGNORED[1]}"
        return f"The answer is {'cod' if USEFUL in call.prompt else 'herring'}."

    schema = {"type": "object", "properties": {"fish": {"type": "string"}}}
    settings = {"answer_type": "open"} if is_open else {"output_schema": schema}
    gold = "cod" if is_open else '{"fish": "cod"}'
    data = [{"question": f"Which fish is in tank {n}?", "gold": gold} for n in range(9)]
    training = train(ScriptedModel(script), data, validation=0, neighbours=False, **settings)
    gain = training.iterations[1].records[0].gain
    assert served(training) == [Strategy(text=USEFUL)] and (gain.untrained, gain.trained) == (0, 1)


def test_a_neighbours_answer_is_the_text_of_its_choices(train):
    choices = ["red", "green", "blue"]
    data = [{"question": f"Flag {n}?", "choices": choices, "gold": ["A", "C"]} for n in range(3)]
    folder = train(ScriptedModel("The answer is A."), data, validation=0).folder
    assert {one["answer"] for one in read_lines(folder / "solved/entries.jsonl")} == {"red, blue"}


def test_a_grids_new_training_takes_the_defaults_that_its_first_began_with(tmp_path):
    settings = {"model": world(plain=1), "out": tmp_path, "matched_baselines": False, "limit": 2}
    settings["training"] = {"t": {"method": "cmad", "data": sums(3), "credit": "consensus"}}
    (tmp_path / "sums.json").write_text(json.dumps(sums(6)[3:]))
    axes = {"data": [str(tmp_path / "sums.json")], "method": ["t"]}
    moot.grid(axes | {"seed": [0]}, **settings)
    (begun,) = tmp_path.rglob("t/begun.json")
    begun.write_text(begun.read_text().replace('"credit": "gain"', '"credit": "consensus"'))
    del settings["training"]["t"]["credit"]
    moot.grid(axes | {"seed": [0, 1]}, **settings)
    runs = [json.loads(path.read_text()) for path in tmp_path.rglob("t/run.json")]
    assert [run["settings"]["credit"] for run in runs] == ["consensus"] * 2


def test_a_mixed_teams_candidates_meet_the_same_model_on_a_question(train):
    other = world().model_copy(update={"name": "other"})
    folder = train([world(), other], sums(12), validation=0).folder
    rows = [row for log in folder.glob("*/trial-*/results.jsonl") for row in read_lines(log)]
    seated = {frozenset(turn["model"] for turn in row["turns"]) for row in rows}
    assert seated == {frozenset(["scripted"]), frozenset(["other"])}


def test_a_lead_and_a_budget_cut_no_trial_short(train):
    training = train(world(plain=1), sums(9), lead=2, budget_calls=4, validation=0)
    assert training.iterations[1].kept["tried"] > 8


def test_it_resumes_with_no_call_and_trains_further(train):
    first = train(model := world(), sums(45))
    paid = len(model.calls)
    assert train(model, sums(45)).summary() == first.summary() and len(model.calls) == paid
    further = train(model, sums(45), iterations=2)
    assert further.iterations[1] == first.iterations[1] and served(further)[0].text == USEFUL
    assert train(model, sums(45)).summary() == further.summary()


def test_tuning_takes_the_learned_strategies_as_members(train, tmp_path):
    folder = train(model := world(), sums(45)).folder
    found = moot.tune(sums(75)[45:], model=model, generator=folder, samples=3, out=tmp_path / "p")
    assert USEFUL[:20] in found.policy.description
    result = moot.ask("What is 500 plus 2?", model=model, policy=tmp_path / "p")
    assert USEFUL in result.strategies


def test_the_report_says_whether_it_helped_and_what_was_tried(train):
    training = train(world(), sums(45))
    page = moot.write_report(training.folder).read_text("utf-8")
    assert training.validation.finding() in page and USEFUL in page and IGNORED[1] in page


@pytest.mark.parametrize("settings", [{"preset": "paper"}, {"correctness_selection": False}])
def test_the_preset_and_the_papers_ablations_run_algorithm_1(train, settings):
    training = train(world(plain=1), sums(3), validation=0, **settings)
    assert training.credit == "consensus" and training.iterations[1].kept["proposed"] == 9


def test_a_setting_of_algorithm_1_is_refused_beside_the_other_credit(train):
    with pytest.raises(moot.InputError, match="`embed` needs credit"):
        train(world(), credit="gain", embed="solutions")


@pytest.mark.parametrize(
    ("groups", "right"),
    [([0, 0, 1], [1, 1, 0]), ([0, 0, 1, 1], [0] * 4), ([0, 1], [0, 0]), ([None, None, 0], [0] * 3)],
)
def test_only_a_votes_clear_winner_counts_as_right(groups, right):
    assert with_the_vote(groups, groups) == list(map(bool, right))


def test_the_served_strategies_cover_each_others_misses():
    grades = {"": "000000", "best": "111100", "twin": "111100", "other": "001111"}
    strategies, scores = [Strategy(text=text) for text in grades], Scores()
    columns = zip(*grades.values(), strict=True)
    turns = ([{"correct": grade == "1", "group": 0} for grade in column] for column in columns)
    scores.add(strategies, [{"id": n, "turns": one} for n, one in enumerate(turns)])
    assert [one.text for one in scores.complementary(strategies[1:], 3)] == ["best", "other"]
