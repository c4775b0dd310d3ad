"""Adam along the main axes of each matrix's gradients: SOAP (Vyas and others, 2024).

The features are strongly correlated, which plain Adam learns from slowly.
"""

from collections.abc import Iterable
from typing import Any

from tripeaks_env.checks import needs_extra

with needs_extra("train"):
    import torch

_MOMENTUM, _MEMORY, _AXES_MEMORY = 0.9, 0.99, 0.99
_NEW_AXES_EVERY = 32  # steps
_WARM_UP = 100  # steps; at the full rate, the first few can ruin a policy
_EPSILON = 1e-8


class Soap(torch.optim.Optimizer):
    """The SOAP optimizer (Vyas and others, 2024): Adam in the eigenbasis of each layer's gradients.

    It learns faster than Adam from correlated inputs, and costs more as layers grow wider. In
    SB3, pass `policy_kwargs={"optimizer_class": Soap}`.

    Args:
        parameters: The tensors to optimize.
        lr: The learning rate, which is reached over the first 100 steps.

    Examples:
        >>> import torch
        >>> from tripeaks_agents import Soap
        >>> layer = torch.nn.Linear(4, 2)
        >>> optimizer = Soap(layer.parameters(), lr=0.005)
        >>> layer(torch.ones(4)).sum().backward()
        >>> optimizer.step()
    """

    def __init__(self, parameters: Iterable[torch.Tensor], lr: float = 5e-3) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        loss = torch.enable_grad()(closure)() if closure else None
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is not None:
                    # Past two dimensions, the first counts separate matrices.
                    gradient = weights.grad.flatten(1, -2) if weights.ndim > 2 else weights.grad
                    direction = _direction(gradient, self.state[weights])
                    weights.sub_(direction.view_as(weights), alpha=group["lr"])
        return loss


def _direction(gradient: torch.Tensor, state: dict[str, torch.Tensor]) -> torch.Tensor:
    if not state:
        state.update(exp_avg=torch.zeros_like(gradient), exp_avg_sq=torch.zeros_like(gradient))
        state["step"] = torch.zeros(())
    steps = int(state["step"].add_(1))
    mean, is_matrix = state["exp_avg"].lerp_(gradient, 1 - _MOMENTUM), gradient.ndim > 1
    if is_matrix:
        _follow_axes(gradient, state, steps)
        gradient, mean = (state["rows"].mT @ each @ state["columns"] for each in (gradient, mean))
    size = state["exp_avg_sq"].lerp_(gradient.square(), 1 - _MEMORY).sqrt()
    direction = mean / size.add_(_EPSILON)
    direction *= min(steps / _WARM_UP, 1) * (1 - _MEMORY**steps) ** 0.5 / (1 - _MOMENTUM**steps)
    return state["rows"] @ direction @ state["columns"].mT if is_matrix else direction


def _follow_axes(gradient: torch.Tensor, state: dict[str, torch.Tensor], steps: int) -> None:
    for side, name, seen in ((-2, "rows", gradient), (-1, "columns", gradient.mT)):
        if steps == 1:
            state[f"{name}_spread"] = spread = seen @ seen.mT
            state[name] = torch.linalg.svd(spread)[0]
            continue
        spread = state[f"{name}_spread"].mul_(_AXES_MEMORY).add_(seen @ seen.mT)
        if steps % _NEW_AXES_EVERY == 0 or steps < _NEW_AXES_EVERY:
            stretched = spread @ state[name]  # one round of the power method
            order = (state[name] * stretched).sum(-2, True).argsort(descending=True)
            sizes = state["exp_avg_sq"]
            state["exp_avg_sq"] = sizes.take_along_dim(order.transpose(side, -1), side)
            state[name] = torch.linalg.qr(stretched.take_along_dim(order, -1))[0]
