"""Adam along the main axes of each matrix's gradients: SOAP (Vyas and others, 2024).

The features are strongly correlated, which plain Adam learns from slowly.
"""

from collections.abc import Iterable
from typing import Any

from tripeaks_env.extras import needs_extra

with needs_extra("train"):
    import torch

_MOMENTUM, _MEMORY, _AXES_MEMORY = 0.9, 0.99, 0.99
_NEW_AXES_EVERY = 32  # steps
_WARM_UP = 100  # steps; at the full rate, the first few can ruin a policy
_EPSILON = 1e-8


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[torch.Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is not None:
                    weights.sub_(_direction(weights.grad, self.state[weights]), alpha=group["lr"])


def _direction(gradient: torch.Tensor, state: dict[str, torch.Tensor]) -> torch.Tensor:
    if not state:
        state["step"] = torch.zeros(())
        state["exp_avg"], state["exp_avg_sq"] = (
            torch.zeros_like(gradient),
            torch.zeros_like(gradient),
        )
    steps = int(state["step"].add_(1))
    mean, is_matrix = state["exp_avg"].lerp_(gradient, 1 - _MOMENTUM), gradient.ndim == 2
    if is_matrix:
        _follow_axes(gradient, state, steps)
        gradient, mean = (state["rows"].T @ each @ state["columns"] for each in (gradient, mean))
    size = state["exp_avg_sq"].lerp_(gradient.square(), 1 - _MEMORY).sqrt()
    direction = mean / size.add_(_EPSILON)
    direction *= min(steps / _WARM_UP, 1) * (1 - _MEMORY**steps) ** 0.5 / (1 - _MOMENTUM**steps)
    return state["rows"] @ direction @ state["columns"].T if is_matrix else direction


def _follow_axes(gradient: torch.Tensor, state: dict[str, torch.Tensor], steps: int) -> None:
    for side, (name, seen) in enumerate((("rows", gradient), ("columns", gradient.T))):
        if steps == 1:
            state[f"{name}_spread"] = spread = seen @ seen.T
            state[name] = torch.linalg.svd(spread)[0]
            continue
        spread = state[f"{name}_spread"].addmm_(seen, seen.T, beta=_AXES_MEMORY)
        if steps % _NEW_AXES_EVERY == 0 or steps < _NEW_AXES_EVERY:
            stretched = spread @ state[name]  # one round of the power method
            order = (state[name] * stretched).sum(0).argsort(descending=True)
            state["exp_avg_sq"] = state["exp_avg_sq"].index_select(side, order)
            state[name] = torch.linalg.qr(stretched[:, order])[0]
