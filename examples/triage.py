"""Route support tickets. A clear one costs two calls, and a split one goes to a person.

python examples/triage.py [MODEL]
"""

import sys

import moot

TEAMS = {
    "billing": "charges, refunds and invoices",
    "delivery": "late or lost parcels",
    "wrong item": "another product, size or colour arrived",
    "account": "passwords and signing in",
}
TICKETS = [
    "My card was charged twice for one order.",
    "I ordered a blue kettle and you sent a red toaster.",
    "The link to reset my password does nothing.",
]

if __name__ == "__main__":
    triage = moot.build(
        "self-consistency",
        **({"model": sys.argv[1]} if sys.argv[1:] else {}),
        labels=TEAMS,
        instructions="You route a shop's support tickets. You never answer them.",
        samples=5,
        lead=2,
        max_tokens=96,
    )
    questions = [{"question": f'Which label fits this ticket? "{text}"'} for text in TICKETS]
    for ticket, result in zip(TICKETS, triage.batch(questions), strict=True):
        team = result["answer"] if result["agreement"] > 0.6 else "a person"
        print(f"{ticket}\n  -> {team} (votes: {result['votes']})")
