"""The LoRA adapters that one model is served with, and which rows can share a pass."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch

from moot.errors import ModelSetupError, require
from moot.models.embedded.attention import Pass
from moot.models.embedded.jobs import Adapter
from moot.models.embedded.memory import is_out_of_memory
from moot.models.embedded.pages import Pool, RowCache
from moot.models.embedded.rows import Row


class Adapters:
    """Adapters share one of PEFT's wrappers, which gives each row of a batch its own.

    It cannot in a layer that pools the rows, as experts do. Such an adapter has a model to itself.
    """

    def __init__(self, model: Any, paged: bool) -> None:
        self._base = model
        self._paged = paged
        self._shared: Any = None
        self._models: dict[str, Any] = {}

    def load(self, adapter: Adapter) -> None:
        if adapter.name in self._models:
            return
        require("local", "peft")
        if not (adapter.folder / "adapter_model.safetensors").exists():
            raise ModelSetupError(f"{adapter.folder} holds no adapter_model.safetensors.")
        try:
            self._models[adapter.name] = self._model_with(adapter)
        except (RuntimeError, ValueError) as error:
            if is_out_of_memory(error):
                raise
            raise ModelSetupError(
                f"Cannot serve the adapter in {adapter.folder}. Use the model that it was trained "
                f"on. {' '.join(str(error).split())[:300]}"
            ) from None

    def passes(self, rows: Sequence[Row]) -> dict[Any, list[Row]]:
        """Each model that these rows need, with its rows."""
        groups = defaultdict(list)
        for row in rows:
            adapter = row.job.adapter
            groups[self._models[adapter.name] if adapter else self._shared or self._base].append(
                row
            )
        return groups

    def _model_with(self, adapter: Adapter) -> Any:
        from peft import PeftModel

        # By default PEFT only warns of weights that it finds no place for, and leaves them out.
        source = {"model_id": str(adapter.folder), "strict_adapter_check": "error"}
        wrapper = PeftModel.from_pretrained(_twin(self._base), adapter_name=adapter.name, **source)
        if not self._keeps_rows_apart(wrapper):
            return wrapper.get_base_model()
        if self._shared is None:
            self._shared = wrapper
        else:
            self._shared.load_adapter(adapter_name=adapter.name, **source)
        return self._shared.eval()

    @torch.inference_mode()
    def _keeps_rows_apart(self, wrapper: Any) -> bool:
        from peft.tuners.lora import LoraLayer, ParamWrapper

        layers = [layer for layer in wrapper.modules() if isinstance(layer, LoraLayer)]
        if any(isinstance(layer, ParamWrapper) for layer in layers):
            return False
        shapes: list[torch.Size] = []
        hooks = [
            layer.register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape))
            for layer in layers
        ]
        tokens = torch.zeros((2, 3), dtype=torch.long, device=self._base.device)
        paged = Pass(Pool(), [RowCache(), RowCache()], tokens.shape[1], tokens.device)
        wrapper(input_ids=tokens, use_cache=False, **({"paged": paged} if self._paged else {}))
        for hook in hooks:
            hook.remove()
        return all(shape[:-1] == tokens.shape for shape in shapes)


def _twin(model: Any) -> Any:
    """A copy that shares the weights, for PEFT to put its layers in."""
    return copy.deepcopy(model, memo={id(weight): weight for weight in model.parameters()})
