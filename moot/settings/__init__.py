"""One definition of each setting, for Python keywords, flags, config keys and Studio fields."""

from moot.settings.base import BaseSettings, Tag, tagged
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
from moot.settings.runs import (
    CompareSettings,
    EvalSettings,
    GridSettings,
    ReplaySettings,
    RunSettings,
    TrainingSettings,
)
from moot.settings.serving import ServeSettings
from moot.settings.training import CmadSettings, SelectionSettings
from moot.settings.tuning import TuneSettings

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
