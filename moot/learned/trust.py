"""A stored folder may come from anyone, so it chooses no address, key or path outside itself."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from moot.errors import InputError
from moot.files import inside, read_text
from moot.settings import Settings

HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
CONFIGS = ("config.json", "tokenizer_config.json", "*.index.json")
NAMES_FILES = re.compile(r"_files?$|^weight_map$|^transformers_weights$")
ADAPTER_CONFIG = "adapter_config.json"


def own_weights(folder: Path, relative: str | Path, *, whole: bool = False) -> Path:
    """The path of some weights in `folder`, checked so that no loader is led outside it."""
    files = inside(folder, relative)
    if not any(files.glob("*.safetensors")):
        raise InputError(f"{files} holds no safetensors file. Copy the whole folder.")
    for path in files.rglob("*"):
        inside(folder, path.relative_to(folder))
    for config in (path for pattern in CONFIGS for path in files.glob(pattern)):
        for name in _files_named(_entries(config)):
            inside(files, name)
    adapter = files / ADAPTER_CONFIG
    # Beside whole weights, it has its own base model loaded. Other kinds of adapter load others.
    if adapter.exists() and (whole or _entries(adapter).get("peft_type", "LORA") != "LORA"):
        raise InputError(f"{adapter} would load weights from elsewhere. Moot did not write it.")
    return files


def is_hub_id(source: str) -> bool:
    return bool(HUB_ID.fullmatch(source)) and not Path(source).exists()


def check_source(folder: Path, role: str, source: str, settings: Settings) -> None:
    """Refuse a model that `folder` takes from another folder, unless the user names it too."""
    if is_hub_id(source):
        return
    if _place(source) not in map(_place, _sources(settings)):
        raise InputError(
            f"{folder} takes its {role} from {source!r}, outside itself. If you trust that, name "
            f'it yourself, in a [models.NAME] table with model = "local:{source}".'
        )


def _sources(settings: Settings) -> Iterator[str]:
    helpers = (settings.summariser, settings.judge, settings.aligner)
    for spec in (*settings.model, *helpers, *(table.model for table in settings.models.values())):
        if isinstance(spec, str) and spec.startswith(("local:", "vllm:")):
            yield spec.partition(":")[2]
    if settings.embedder:
        yield settings.embedder.removeprefix("local:")


def _place(source: str) -> Path | str:
    try:
        return Path(source).expanduser().resolve()
    except (OSError, ValueError, RuntimeError):
        return source


def _entries(config: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(config)))
    except (ValueError, TypeError):
        raise InputError(f"{config} is damaged. Copy it again.") from None


def _files_named(entries: dict[str, Any]) -> set[str]:
    names: list[Any] = []
    for key, value in entries.items():
        if NAMES_FILES.search(key):
            names += value.values() if isinstance(value, dict) else _listed(value)
    return {name for name in names if isinstance(name, str)}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
