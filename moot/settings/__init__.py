"""One definition of each setting, for Python keywords, flags, config keys and Studio fields."""

from moot.settings.base import BaseSettings, Tag, tagged
from moot.settings.cmad import CmadSettings, SelectionSettings
from moot.settings.commands import (
    CompareSettings,
    EvalSettings,
    GridSettings,
    ReplaySettings,
    RunSettings,
    ServeSettings,
    TrainingSettings,
    TuneSettings,
)
from moot.settings.debate import (
    DEFAULT_EMBEDDER,
    DEFAULT_MODEL,
    MOST_AGENTS,
    MOST_ROUNDS,
    ExecutionSettings,
    MethodSettings,
    Settings,
    is_own,
)
from moot.settings.mlc import MlcSettings
from moot.settings.models import ModelSettings, Price

__all__ = [
    "DEFAULT_EMBEDDER",
    "DEFAULT_MODEL",
    "MOST_AGENTS",
    "MOST_ROUNDS",
    "BaseSettings",
    "CmadSettings",
    "CompareSettings",
    "EvalSettings",
    "ExecutionSettings",
    "GridSettings",
    "MethodSettings",
    "MlcSettings",
    "ModelSettings",
    "Price",
    "ReplaySettings",
    "RunSettings",
    "SelectionSettings",
    "ServeSettings",
    "Settings",
    "Tag",
    "TrainingSettings",
    "TuneSettings",
    "is_own",
    "tagged",
]
