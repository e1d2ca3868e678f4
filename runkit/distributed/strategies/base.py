"""What a checkpoint needs from a strategy."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from lightning.pytorch.strategies import Strategy
from torch import Tensor

from runkit.distributed.shards import Shard, module_shards

MOMENTS = ("exp_avg", "exp_avg_sq")


class Resumable(Strategy):
    """As written here, for a strategy whose optimizer steps the module's own parameters."""

    @property
    def adam(self) -> torch.optim.Optimizer:
        return self.optimizers[0]

    def shards(self) -> dict[str, Shard]:
        """This rank's weights and buffers by name, and the optimizer's moments as "exp_avg/<name>"."""
        module = self.lightning_module
        assert module is not None
        shards = module_shards(module)
        names = {weight: name for name, weight in module.named_parameters()}
        for group in self.adam.param_groups:
            moments = MOMENTS[:1] if group["muon"] else MOMENTS
            for weight in group["params"]:
                state = self.adam_state(weight, moments)
                shards |= {f"{moment}/{names[weight]}": Shard.of(state[moment]) for moment in moments}
        return shards

    def counters(self) -> dict[str, Any]:
        """The optimizer's state beside its moments. Adam's count lags the run's where fp16 skipped a step."""
        steps = max((int(state.get("step", 0)) for state in self.adam.state.values()), default=0)
        return {"steps": steps, "grad_scaler": self.precision_plugin.state_dict()}

    def restore(self, counters: Mapping[str, Any]) -> None:
        """Finish a resume, once the `shards` have been filled."""
        for state in self.adam.state.values():
            state["step"].fill_(counters["steps"])
        if counters["grad_scaler"]:
            self.precision_plugin.load_state_dict(counters["grad_scaler"])

    def release(self) -> None:
        """Let go of a finished run's memory. Lightning's `teardown` comes before the last save."""

    def clip(self, limit: float) -> Tensor | None:
        """Clip the gradients and return their norm, unless the optimizer's step does that itself."""
        assert self.lightning_module is not None
        parameters = self.lightning_module.parameters()
        return torch.nn.utils.clip_grad_norm_(parameters, limit or torch.inf, foreach=True)

    def adam_state(self, weight: Tensor, moments: Sequence[str] = MOMENTS) -> dict[str, Tensor]:
        """Adam makes its state in its first step, and a resume needs somewhere to put it before that."""
        state = self.adam.state[weight]
        if not state:
            state["step"] = torch.zeros((), device=weight.device if self.adam.defaults["fused"] else "cpu")
            state |= {moment: torch.zeros_like(weight) for moment in moments}
        return state
