"""TriPeaks and Golf solitaire as Gymnasium environments. Importing this registers them."""

from tripeaks_env.core.layouts import GOLF, TRIPEAKS, Layout
from tripeaks_env.envs.registration import register, register_layout

__all__ = ["Layout", "register_layout"]

register_layout("TriPeaks-v0", TRIPEAKS)
register_layout("Golf-v0", GOLF)
register("TriPeaksChoices-v0", game="tripeaks", choices=True)
register("GolfChoices-v0", game="golf", choices=True)
