"""TriPeaks and Golf solitaire as Gymnasium environments. Importing this registers them."""

from tripeaks_env.core.layouts import Layout
from tripeaks_env.core.variants import Variant
from tripeaks_env.envs.registration import register, register_layout

__all__ = ["Layout", "Variant", "register_layout"]
__version__ = "0.4.0"

# Just above the mean return of the best fixed order of positions, which sees no card.
_SHOWS_SKILL = 1.5

register("TriPeaks-v0", _SHOWS_SKILL, game="tripeaks")
register("TriPeaksChoices-v0", _SHOWS_SKILL, game="tripeaks", choices=True)
register("Golf-v0", game="golf")
register("GolfChoices-v0", game="golf", choices=True)
register("TriPeaksTiny-v0", game="tiny")
register("TriPeaksSmall-v0", game="small")
register("TriPeaksMedium-v0", game="medium")
register("GolfSmall-v0", game="golf-small")
register("GolfMedium-v0", game="golf-medium")
