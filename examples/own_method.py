"""A method of one's own: restate the question, then debate with a devil's advocate.

moot ask "..." --method examples/own_method.py:build
moot compare example --methods debate,examples/own_method.py:build
"""

import moot


async def restate(state: moot.DebateState, step: moot.Step) -> dict[str, list[str]]:
    reply = await step.call(f"List only the facts that this needs:\n{step.task['question']}")
    return {"strategies": [f"Start from these facts. {reply.text}"]}


async def with_an_advocate(state: moot.DebateState, step: moot.Step) -> list[moot.Seat]:
    seats = step.seats()
    if step.round == 1:
        seats[0].strategy = state["strategies"][0]
    else:
        seats[-1].role = "devil's advocate"
        seats[-1].role_prompt = "Make the best case against the most popular answer."
    return seats


def build(resources: moot.Resources) -> moot.DebateGraph:
    graph = moot.DebateGraph(resources)
    return graph.add_rounds(before=("restate", restate), assign=with_an_advocate)
