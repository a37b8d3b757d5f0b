import random

from moot.testing import ScriptedModel


def member(name, accuracy, debates=False):
    """Right on `sums` by chance. Half of its mistakes on a question are one of its own."""

    def script(call):
        gold = int(call.prompt.split("What is ")[-1].split()[0]) + 2
        dice = random.Random(f"{name} {call.seed}")
        habit = random.Random(f"{name} {gold}").randrange(1000, 2000)
        is_right = dice.random() < accuracy or (debates and call.round == 2)
        answer = gold if is_right else dice.choice([habit, dice.randrange(2000, 9000)])
        return f"The answer is {answer}."

    return ScriptedModel(script, name=name)
