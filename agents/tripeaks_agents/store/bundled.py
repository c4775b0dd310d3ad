"""The weights that come with the package."""

from functools import cache
from pathlib import Path

from tripeaks_agents.store.files import Model, read_model
from tripeaks_env.checks import InputError
from tripeaks_env.core.variants import Variant

FOLDER = Path(__file__).parent.parent / "weights"
#: The games that have weights, and the folder of each agent's.
WEIGHTS = {
    Variant("tripeaks"): {"ppo": "ppo", "search": "search"},
    Variant("tripeaks", wrap=False): {"ppo": "ppo-no-wrap", "search": "search-no-wrap"},
    Variant("golf"): {"ppo": "ppo-golf", "search": "search-golf"},
}


@cache
def trained_for(name: str, variant: Variant) -> Model:
    """It is shared, and must not be changed."""
    if variant not in WEIGHTS:
        raise InputError(
            f"it cannot play {variant}: it has weights only for {', '.join(map(str, WEIGHTS))}"
        )
    return read_model(FOLDER / WEIGHTS[variant][name])


def nearest_to(name: str, variant: Variant) -> Model:
    """The weights for the same cards, and if possible for the same `wrap`."""
    same_cards = filter(variant.has_the_cards_of, WEIGHTS)
    nearest = max(same_cards, key=lambda each: each.wrap == variant.wrap, default=variant)
    return trained_for(name, nearest)
