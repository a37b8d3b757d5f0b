"""A trained strategy generator: a LoRA adapter, whole weights, or a library of strategies."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

from moot.errors import InputError, require
from moot.files import digest, read_manifest, weights_digest, write_manifest
from moot.models import Model, resolve
from moot.settings import ModelSettings, Settings

MANIFEST = "generator.json"
Kind = Literal["lora", "full", "library"]


class Generator:
    def __init__(self, folder: Path) -> None:
        if not (folder / MANIFEST).is_file():
            if swept := sorted(str(path.parent) for path in folder.glob(f"tau-*/{MANIFEST}")):
                raise InputError(f"{folder} holds a sweep. Give one of: {', '.join(swept)}.")
            raise InputError(
                f"{folder} holds no trained generator. Give the folder of a finished "
                "`moot train cmad`, or a model as provider:name."
            )
        manifest = read_manifest(folder / MANIFEST)
        self.kind: Kind = manifest["kind"]
        self.files: Path = folder / manifest["files"]
        self.base = ModelSettings.parse(manifest["base"])
        self.trained_on: set[str] = set(manifest["trained_on"])
        if not any(self.files.glob("*.safetensors")):
            raise InputError(f"{self.files} holds no safetensors file. Copy the whole folder.")
        self.fingerprint = weights_digest(self.files)
        self.library = None
        if self.kind == "library":
            require("train", "faiss", "sentence_transformers")
            from moot.similarity.library import Library

            self.library = Library(self.files, manifest["embedder"])
            self.fingerprint = digest([self.fingerprint, self.library.entries])

    def model(self, settings: Settings, first_agent: Model) -> Model | None:
        """The model that writes strategies. A library needs none: it works with any.

        An adapter is served wherever its base model is: by the first agent's model, or else by one
        with a table. Failing both, the base model is embedded.
        """
        if self.kind == "library":
            return None
        if self.kind == "full":
            return _embedded(self.base.replace(model=f"local:{self.files}"), settings)
        weights = self.base.model.removeprefix("local:")
        served = (f"vllm:{weights}", f"local:{weights}")
        tables = [name for name, table in settings.models.items() if table.model in served]
        if first_agent.weights == weights:
            base = first_agent
        else:
            base = resolve(tables[0], settings) if tables else _embedded(self.base, settings)
        return base.with_adapter(self.files, "generator")


def _embedded(table: ModelSettings, settings: Settings) -> Model:
    return resolve("generator", settings.replace(models={"generator": table}))


def describe_generator(
    folder: Path, files: Path, kind: Kind, base: Model, trained_on: Collection[str], embedder: str
) -> None:
    """Make `folder` a generator, whose weights or library lie in or below it, in `files`."""
    table: dict[str, Any] = base.settings.model_dump(
        include={"chat_template", "load_in_4bit"}, exclude_defaults=True
    )
    manifest = {
        "kind": kind,
        "files": files.relative_to(folder).as_posix(),
        "base": {"model": f"local:{base.weights}" if base.weights else base.name, **table},
        "embedder": embedder,
        "trained_on": sorted(trained_on),
    }
    write_manifest(folder / MANIFEST, manifest)
