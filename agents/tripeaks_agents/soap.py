"""Adam along the main axes of each matrix's gradients: SOAP (Vyas and others, 2024).

The features are strongly correlated, which plain Adam learns from slowly.
"""

import math
from collections.abc import Iterable
from typing import Any

from tripeaks_env.checks import InputError, needs_extra

with needs_extra("train"):
    import torch

_MOMENTUM = 0.9
_MEMORY = 0.99
_AXES_MEMORY = 0.99
_NEW_AXES_EVERY = 32  # steps
_WARM_UP = 100  # steps; at the full rate, the first few can ruin a policy
_EPSILON = 1e-8
# In units of the rate, along each axis. When the axes turn, momentum can land on one whose second
# moment is near 0, and the step would be huge.
_LONGEST_STEP = 3
# A side's axes are a square matrix. A longer side, such as a one-hot state's, keeps its own axes.
_LONGEST_SIDE = 2_048

State = dict[str, torch.Tensor]


class Soap(torch.optim.Optimizer):
    """The SOAP optimizer (Vyas and others, 2024): Adam in the eigenbasis of each layer's gradients.

    It learns faster than Adam from correlated inputs, and costs more as layers grow wider. A
    side of more than 2,048 is left as Adam has it. In SB3, pass
    `policy_kwargs={"optimizer_class": Soap}`.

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
        if not 0 <= lr < math.inf:
            raise InputError(f"lr must be a number from 0 up, not {lr!r}")
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        loss = None
        if closure:
            with torch.enable_grad():
                loss = closure()
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is not None:
                    # Past two dimensions, the first counts separate matrices.
                    gradient = weights.grad.flatten(1, -2) if weights.ndim > 2 else weights.grad
                    direction = _direction(gradient, self.state[weights])
                    weights.sub_(direction.view_as(weights), alpha=group["lr"])
        return loss


def _direction(gradient: torch.Tensor, state: State) -> torch.Tensor:
    """Adam's step, which for a matrix is taken along its axes."""
    if not state:
        state["step"] = torch.zeros(())
        state["exp_avg"] = torch.zeros_like(gradient)
        state["exp_avg_sq"] = torch.zeros_like(gradient)
    steps = int(state["step"].add_(1))
    mean = state["exp_avg"].lerp_(gradient, 1 - _MOMENTUM)
    if gradient.ndim > 1:
        if gradient.shape[-2] <= _LONGEST_SIDE or "rows" in state:
            _follow_axes(state, "rows", gradient @ gradient.mT, steps)
        if gradient.shape[-1] <= _LONGEST_SIDE or "columns" in state:
            _follow_axes(state, "columns", gradient.mT @ gradient, steps)
    gradient = _along_axes(gradient, state)
    mean = _along_axes(mean, state)
    mean_square = state["exp_avg_sq"].lerp_(gradient.square(), 1 - _MEMORY)
    direction = mean / mean_square.sqrt().add_(_EPSILON)
    bias_correction = (1 - _MEMORY**steps) ** 0.5 / (1 - _MOMENTUM**steps)
    warm_up = min(steps / _WARM_UP, 1)
    direction.mul_(bias_correction).clamp_(-_LONGEST_STEP, _LONGEST_STEP).mul_(warm_up)
    if "rows" in state:
        direction = state["rows"] @ direction
    return direction @ state["columns"].mT if "columns" in state else direction


def _along_axes(values: torch.Tensor, state: State) -> torch.Tensor:
    if "rows" in state:
        values = state["rows"].mT @ values
    return values @ state["columns"] if "columns" in state else values


def _follow_axes(state: State, side: str, outer_product: torch.Tensor, steps: int) -> None:
    """Keep `state[side]` near the eigenvectors of the gradients' spread, the largest first."""
    if steps == 1:
        state[f"{side}_spread"] = outer_product
        state[side] = torch.linalg.svd(outer_product).U
        return
    spread = state[f"{side}_spread"].mul_(_AXES_MEMORY).add_(outer_product)
    if steps > _NEW_AXES_EVERY and steps % _NEW_AXES_EVERY:
        return
    stretched = spread @ state[side]  # one round of the power method
    eigenvalues = (state[side] * stretched).sum(-2, keepdim=True)
    order = eigenvalues.argsort(descending=True)
    state[side] = torch.linalg.qr(stretched.take_along_dim(order, -1)).Q
    # The second moments belong to the axes, and change places with them.
    dimension = -2 if side == "rows" else -1
    moved = order.transpose(dimension, -1)
    state["exp_avg_sq"] = state["exp_avg_sq"].take_along_dim(moved, dimension)
