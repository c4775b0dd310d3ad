"""The keywords and spaces that all the environments share."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from tripeaks_env.checks import InputError, check_choice
from tripeaks_env.core.bits import members
from tripeaks_env.core.choices import CHOICES
from tripeaks_env.core.deals import deal_numbers, merged_pools, pool_of
from tripeaks_env.core.episode import ILLEGAL_MODES
from tripeaks_env.core.scoring import REWARDS
from tripeaks_env.core.snapshots import Resumed, Snapshot
from tripeaks_env.core.variants import GameLike, Variant, environment_named
from tripeaks_env.engine.choices import choices_space, describe_choices
from tripeaks_env.engine.fields import (
    OBSERVATIONS,
    Info,
    Observation,
    fields_of,
    flattened,
    with_more,
)
from tripeaks_env.engine.spaces import GameBox, GameDict, GameDiscrete, label_of
from tripeaks_env.unwrapping import settings_in, time_limit_of, wrappers_of

__all__ = ["HARMLESS", "INTERFACE", "OBSERVATIONS", "Info", "Observation", "Settings"]

RENDER_MODES = ("ansi", "rgb_array", "human")
RENDER_FPS = 4
#: The keywords that say what an agent is shown, and how it answers.
INTERFACE = "observation", "flatten", "choices", "skip_forced", "show_counts", "max_states"
_ON_THE_LABEL = *INTERFACE, "reward", "deal_pool"
#: These make no difference to who wins a game of legal moves. Nor do wrappers that only observe.
HARMLESS = *INTERFACE, "reward", "illegal_action"
#: Wrappers that change only the observation, though they are no `ObservationWrapper`.
_OBSERVERS = {
    "FeatureWrapper",
    "FlatMaskedObservation",
    "FlatMaskedVectorObservation",
    "FrameStackObservation",
    "VecFrameStack",
}


class ResetNeededError(gym.error.ResetNeeded, RuntimeError):
    def __init__(self, message: str = "no game is in play: call reset()") -> None:
        super().__init__(message)


class Supervisor(Protocol):
    """Is told what an environment is about to do, and raises an error to stop it."""

    def take_steps(self, steps: int) -> None: ...

    def choose_deals(self, deals: Any) -> None:
        """A pool, where None is any deal; or the deals that a reset names."""


class _Supervised:
    #: The benchmark suite sets it: on a task's environments, and while a method trains, on the
    #: class for all the others. It is not a field, since it is not a keyword.
    supervisor: Supervisor | None = None


@dataclass
class Settings(_Supervised):
    variant: Variant
    observation: str = "visible"
    reward: Any = None  # the variant's usual one
    illegal_action: str = "penalize"
    render_mode: str | None = None
    flatten: bool = False
    choices: bool = False
    deal_pool: Any = None
    skip_forced: bool = False
    max_states: int | None = None
    show_counts: bool = True

    def __post_init__(self) -> None:
        check_choice("observation", self.observation, (*OBSERVATIONS, "index"))
        self.reward = self.variant.usual_reward if self.reward is None else self.reward
        check_choice("reward", self.reward, REWARDS)
        check_choice("illegal_action", self.illegal_action, ILLEGAL_MODES)
        check_choice("render_mode", self.render_mode, (None, *RENDER_MODES))
        for flag in ("flatten", "choices", "skip_forced", "show_counts"):
            check_choice(flag, getattr(self, flag), (False, True))
        self.skip_forced = bool(self.skip_forced or self.choices)
        if self.choices and self.observation == "full":
            raise InputError('the choices show what a player knows: leave out observation="full"')
        if self.observation == "index" and (self.flatten or self.skip_forced):
            raise InputError(
                'observation="index" is one number, and its model has every move: '
                "leave out flatten, choices and skip_forced"
            )
        if not self.show_counts and (self.choices or self.observation in ("counts", "index")):
            form = "choices=True" if self.choices else f'observation="{self.observation}"'
            raise InputError(f"{form} counts cards, so it cannot have show_counts=False")
        #: Every pool so far. The label of a space shares this list, so a saved model has it too.
        self.pools_used: list[Any] = []
        self.set_deal_pool(self.deal_pool)
        self.reward_kind = REWARDS.index(self.reward)
        self.illegal_mode = ILLEGAL_MODES.index(self.illegal_action)
        #: Whether the observation and the info are the default ones.
        self.plain = self.observation == "visible" and not (self.choices or self.flatten)
        self.plain &= bool(self.show_counts)
        self.actions = CHOICES if self.choices else self.variant.layout.size + 1

    @classmethod
    def of(
        cls,
        game: Any = None,
        wrap: bool | None = None,
        play_on_king: bool | None = None,
        observation: str | None = None,
        **keywords: Any,
    ) -> "Settings":
        """From an environment's keywords."""
        if keywords.get("choices") and observation == "visible":
            raise InputError(
                'the choices always count cards, so they cannot have observation="visible". '
                "To learn without the counts, use the dictionary of TriPeaks-v0"
            )
        observation = "visible" if observation is None else observation
        named = cls.given(game, wrap, play_on_king, honoured=HARMLESS)
        named.variant.check_stock()
        settings = cls(named.variant, observation, **keywords)
        for name, value in named.unusual.items():
            if getattr(settings, name) != value:
                raise InputError(f"this game has {name}={value!r}: pass that too")
        return settings

    @classmethod
    def given(
        cls,
        game: GameLike | None = None,
        wrap: bool | None = None,
        play_on_king: bool | None = None,
        *,
        honoured: Collection[str] | None = None,
    ) -> "Settings":
        """From a user's `game`. For an environment or an id, these are its own settings.

        A setting that is not at its default is refused unless it is `honoured`, and so is a
        wrapper. A caller that only asks who wins leaves that out, and gets all that is harmless.
        """
        env = None if game is None else environment_named(game)
        variant = Variant.of(game if env is None else env, wrap, play_on_king)
        if env is None:
            return cls(variant)
        first, *others = settings_in(env)
        wrappers = [each for each in wrappers_of(env) if honoured or not _observes(each)]
        found = [f"the wrapper {each.__name__}" for each in wrappers]
        honoured = honoured or HARMLESS
        if not found and (time_limit_of(env) or variant.cards) < variant.cards - 1:
            found.append("max_episode_steps")
        found += [
            name for each in (first, *others) for name in each.unusual if name not in honoured
        ]
        found += [name for each in others for name in _differences(first, each)]
        if found:
            raise InputError(
                f"this environment has {found[0]}, which cannot be honoured here. To go without "
                "it, give only the rules, as Variant(env)"
            )
        return replace(first, variant=variant, render_mode=None)

    @property
    def unusual(self) -> dict[str, Any]:
        """Those of its keywords that are not at their defaults. Rendering is left out."""
        usual = Settings(self.variant, render_mode=self.render_mode)
        return {name: self.keywords[name] for name in _differences(self, usual)}

    def set_deal_pool(self, pool: Any) -> None:
        deals = None if pool is None else deal_numbers(pool, "deal_pool")
        if self.supervisor:
            self.supervisor.choose_deals(deals)
        self.deal_pool = deals
        self.pool = pool_of(self.deal_pool)
        self.pools_used[:] = merged_pools([*self.pools_used, self.deal_pool])

    def check_openings(self, openings: Iterable[Any]) -> None:
        if self.supervisor:
            self.supervisor.choose_deals([deal for each in openings for deal in _deals_of(each)])

    def info_shown(self, info: Info) -> Info:
        return info if self.show_counts else {key: info[key] for key in info if key != "unseen"}

    def in_form(self, visible: Observation, unseen: Any, ranks: Any = None) -> Observation:
        """The default observation, of one game or a batch, as `observation` and `flatten` ask."""
        if self.observation == "index":
            return self.states.index_of(unseen=unseen, **visible)
        observation = with_more(self.variant.rules, self.observation, visible, unseen, ranks)
        return flattened(self.variant, observation) if self.flatten else observation

    def showing(self, positions: Any) -> Observation:
        """`Observations` as this environment would give them."""
        if self.choices:
            return describe_choices(positions, self.variant)
        return self.in_form(positions.visible(), positions.unseen)

    def with_info(self, positions: Any) -> tuple[Observation, Info]:
        """That, and as much of the info as a position decides."""
        info = positions.as_shown(self.variant)[1]
        if self.choices:
            info["action_mask"] = np.ones((len(positions.ranks), CHOICES), np.int8)
        return self.showing(positions), self.info_shown(info)

    @property
    def states(self) -> Any:
        from tripeaks_env.engine.states import states_of  # it needs the compiler

        return states_of(self.variant, self.max_states)

    @property
    def keywords(self) -> dict[str, Any]:
        """What an environment takes to have these settings."""
        own = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        if self.choices:  # they have one observation
            del own["observation"]
        return {"game": self.variant} | own

    def refusal(self, action: Any, legal: int, where: str = "") -> InputError:
        """The error for an action that is out of range, or illegal."""
        last = self.actions - 1
        if type(action) is int and 0 <= action <= last:
            listed = f"the legal actions are {members(legal)}"
            return InputError(f"action {action} is illegal{where}: {listed}")
        return InputError(f"an action is a whole number from 0 to {last}, not {action!r}{where}")

    def action_for(self, move: int, legal: list[int]) -> int:
        """The action that makes one of these legal moves."""
        if not self.choices:
            return move
        draw = self.variant.layout.size
        return CHOICES - 1 if move == draw else sum(move < other < draw for other in legal)

    def action_space(self) -> GameDiscrete:
        return GameDiscrete(self.actions).with_label(self.label)

    def observation_space(self) -> Any:
        if self.observation == "index":
            return GameDiscrete(len(self.states)).with_label(self.label)
        table = fields_of(self.variant).items()
        given = {key: field for key, field in table if self.observation in field.given_by}
        if self.choices:
            return choices_space(self.variant).with_label(self.label)
        if self.flatten:
            width = sum(field.flat_width for field in given.values())
            return GameBox(0, 1, (width,), np.float32).with_label(self.label)
        return GameDict({key: field.space for key, field in given.items()}).with_label(self.label)

    @property
    def label(self) -> dict[str, Any]:
        """For a space, in plain values that any release can unpickle."""
        own = {name: getattr(self, name) for name in _ON_THE_LABEL}
        return {"rules": self.variant.keywords, "pools_used": self.pools_used, **own}

    @classmethod
    def on_label(cls, *spaces: Any) -> "Settings | None":
        """From the first of these spaces that has a label."""
        label = next(filter(None, map(label_of, spaces)), None)
        if label is None:
            return None
        own = {name: label[name] for name in _ON_THE_LABEL if name in label}
        settings = cls(Variant.stored(label["rules"], "this model"), **own)
        settings.pools_used = label.get("pools_used", settings.pools_used)
        return settings


def _deals_of(opening: Any) -> list[int]:
    if isinstance(opening, Resumed):
        return opening.deals
    deal = opening.game.deal if isinstance(opening, Snapshot) else opening
    return [deal] if isinstance(deal, int) else []


def _differences(settings: Settings, other: Settings) -> list[str]:
    return [name for name, own in settings.keywords.items() if own != other.keywords.get(name)]


def _observes(wrapper: type) -> bool:
    observers = gym.ObservationWrapper, gym.vector.VectorObservationWrapper
    return issubclass(wrapper, observers) or wrapper.__name__ in _OBSERVERS
