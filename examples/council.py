"""Three advisers review a plan, and a judge writes one reply from them all, as you watch.

python examples/council.py [MODEL]
"""

import sys

import moot

PLAN = "We plan to keep our customers' card numbers in a shared spreadsheet. What are the risks?"

if __name__ == "__main__":
    council = moot.build(
        "debate",
        **({"model": sys.argv[1]} if sys.argv[1:] else {}),
        strategy=["a security reviewer", "an accountant", "a privacy lawyer"],
        instructions="Reply in at most four sentences, with no list.",
        answer_type="open",
        vote="synthesis",
        rounds=1,
        max_tokens=256,
    )
    for event in council.stream({"question": PLAN}, stream_mode="custom"):
        if event["event"] == "turn":
            print(f"As {event['strategy']}: {event['text']}\n")
        elif event["event"] == "reply_token":
            print(event["text"], end="", flush=True)
        elif event["event"] == "note":
            print(f"\nNote: {event['text']}\n")
    print()
