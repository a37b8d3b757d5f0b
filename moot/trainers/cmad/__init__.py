"""Training CMAD's strategy generator."""

from moot.trainers.cmad.history import CmadTraining
from moot.trainers.cmad.loop import train

__all__ = ["CmadTraining", "train"]
