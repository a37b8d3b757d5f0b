"""An agent that hands its hard questions to a debate. Its model must be able to call tools.

python examples/debate_as_tool.py openai:NAME
"""

import sys

from langchain.agents import create_agent

import moot

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    model = sys.argv[1]
    debate = moot.as_tool("cmad", model=model, lead=2, budget_tokens=20_000)
    agent = create_agent(model, [debate], system_prompt="Use the debate tool for word problems.")
    question = "Three printers make 90 pages in 2 minutes. How many do five make in 3 minutes?"
    for message in agent.invoke({"messages": [("user", question)]})["messages"]:
        print(f"{message.type}: {message.text}")
