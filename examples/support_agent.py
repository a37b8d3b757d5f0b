"""A support agent whose answering node is a debate over retrieved documents.

python examples/support_agent.py [MODEL]
"""

import sys
from typing import Any, Literal

from langchain_core.documents import Document
from langgraph.graph import END, START, MessagesState, StateGraph

import moot

HELP_PAGES = {
    "return": "Items can be returned within 30 days. Opened items carry a 10% restocking fee.",
    "deliver": "Delivery takes 3 to 5 working days, and is free on orders over $50.",
}


class SupportState(MessagesState):
    documents: list[Document]  # The debate reads this key, as it does `messages`.
    backing: float  # It writes the keys of its result that the parent's state has.
    escalated: bool


def retrieve(state: SupportState) -> dict[str, Any]:
    asked = state["messages"][-1].text.lower()
    pages = [Document(text) for keyword, text in HELP_PAGES.items() if keyword in asked]
    return {"documents": pages, "escalated": False}


def confident(state: SupportState) -> Literal["escalate", "__end__"]:
    """Unlike agreement, backing is not raised by a budget's silencing others, or by herding."""
    return END if state["backing"] > 0.5 else "escalate"


def support_agent(**settings: Any) -> Any:
    graph = StateGraph(SupportState)
    graph.add_node("retrieve", retrieve)
    graph.add_node("answer", moot.build("debate", **{"lead": 2, "budget_calls": 6, **settings}))
    graph.add_node("escalate", lambda state: {"escalated": True})
    graph.add_edge(START, "retrieve")
    graph.add_edge("retrieve", "answer")
    graph.add_conditional_edges("answer", confident)
    return graph.compile()


if __name__ == "__main__":
    agent = support_agent(**{"model": sys.argv[1:]} if sys.argv[1:] else {})
    messages = [
        ("system", "You are a shop's support agent. Rely on the documents."),
        ("user", "I opened an $80 kettle last week. How much do I get back if I return it?"),
    ]
    state = agent.invoke({"messages": messages})
    print(state["messages"][-1].text)
    print(f"Backing: {state['backing']:.0%}. Passed to a person: {state['escalated']}.")
