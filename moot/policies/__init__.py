"""Who speaks, when to stop and how to decide: small values that read a transcript.

Nothing here knows of LangGraph or of a model, so the live graph, replay and tuning all run it.
"""

from moot.policies.policy import OwnParts, Policy, policy_for
from moot.policies.transcript import Consult, Plan, Rule, Seat, Stop, Transcript, Verdict

__all__ = [
    "Consult",
    "OwnParts",
    "Plan",
    "Policy",
    "Rule",
    "Seat",
    "Stop",
    "Transcript",
    "Verdict",
    "policy_for",
]
