"""The round loop without a graph: a policy run over replies that were recorded."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from moot.errors import MootError
from moot.policies.policy import Policy
from moot.policies.transcript import Seat, Transcript

Speak = Callable[[list[Seat], Transcript], Awaitable[Transcript]]
"""Adds a wave's turns to the transcript, grouped. It sets `stop_reason` if the debate must end."""


class NotRecordedError(MootError):
    """A policy asked for something that the recording lacks. The message says what."""


async def rehearse(policy: Policy, transcript: Transcript, speak: Speak) -> Transcript:
    while not transcript.stop_reason:
        move = policy.next_move(transcript)
        if move.stop_reason:
            return replace(transcript, stop_reason=move.stop_reason)
        if move.round != transcript.round:
            transcript = replace(transcript, round=move.round, roster=None)
        transcript = await speak(move.wave, transcript)
    return transcript
