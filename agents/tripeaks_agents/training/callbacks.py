"""An SB3 callback for the real win rate as training goes."""

import copy
import io
import math
import pickle
from numbers import Integral
from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from tripeaks_agents.analysis.judge import judge_if_any
from tripeaks_agents.diagnosis import diagnose
from tripeaks_agents.evaluation.choosing import MAX_DEALS, deals_met, different_games, held_out
from tripeaks_agents.evaluation.exact import MOST_GAMES, exact_win_rate
from tripeaks_agents.evaluation.games import Deals
from tripeaks_agents.evaluation.tournament import evaluate
from tripeaks_agents.players.loading import from_sb3
from tripeaks_agents.players.sb3.wrapping import Wrap
from tripeaks_env.agent import Agent
from tripeaks_env.checks import whole_number
from tripeaks_env.core.deals import FIRST_TUNING_DEAL, deal_numbers
from tripeaks_env.engine.states import can_be_tabulated
from tripeaks_env.files import PathLike, check_free, unless_in_use, write_bytes

_EVALUATIONS = 20


class _Curve(dict[str, list[float]]):
    """It knows its game and its deals, for the lines that `plots.learning_curves` draws."""

    variant: Any = None
    deals: Any = None  # or all of them


class HeldOutCallback(BaseCallback):
    """An SB3 callback that evaluates the model on held-out deals, and keeps its best weights.

    It logs `held_out/win_rate`, `held_out/greedy_win_rate` and `held_out/regret`, at the start
    and the end of `learn` and at intervals between. It works with any model that `evaluate` takes.

    A small game has so few different deals that a `deal_pool` may hold the cards of the validation
    deals. The win rates are then those of `exact_win_rate`.

    Args:
        folder: Where to keep `best_model.zip`, and `vecnormalize.pkl` if there are statistics.
        deals: How many validation deals to play: the first from number 1,000,000 up that are clear
            of the model's `deal_pool`. Or which, as a list or a range.
        regret_deals: On how many of those to measure regret, as `diagnose` does: 500, or fewer if
            the judge has to solve each. 0 turns that off, and so do rules that have no judge.
        judge: What rates the moves for that, as for `diagnose`.
        every: The number of steps between evaluations; by default a twentieth of the run.
        wrappers: As for `from_sb3`.
        vec_wrappers: As for `from_sb3`.
        overwrite: Whether a `best_model.zip` that is already there may be replaced.
        verbose: 1 prints each result.

    Attributes:
        curve (dict[str, list[float]]): `steps` and `win_rate`, for `plots.learning_curves`.
        regrets (list[float]): The regret at each evaluation.
        greedy (float): Greedy's win rate on the same deals.
        best_win_rate (float): The highest win rate so far.
        best_parameters (dict): The weights that reached it, for `model.set_parameters`.

    Examples:
        >>> from tripeaks_agents import FeatureVecEnv, HeldOutCallback, load_sb3
        >>> callback = HeldOutCallback(deals=100, every=1_024)
        >>> model = load_sb3("ppo", FeatureVecEnv(32)).learn(2_048, callback)
        >>> model.set_parameters(callback.best_parameters)
    """

    def __init__(
        self,
        folder: PathLike | None = None,
        *,
        deals: Any = 5_000,
        regret_deals: int | None = None,
        judge: Any = None,
        every: int | None = None,
        wrappers: Wrap = None,
        vec_wrappers: Wrap = None,
        overwrite: bool = False,
        verbose: int = 0,
    ) -> None:
        super().__init__(verbose)
        self._deals: Any
        if isinstance(deals, Integral):
            self._deals = whole_number(deals, "deals", 1, MAX_DEALS)
        else:
            self._deals = deal_numbers(deals, "deals")
        self._regret_deals = regret_deals and whole_number(regret_deals, "regret_deals", 0, 2**62)
        self._every = None if every is None else whole_number(every, "every", 1, 2**62)
        self._folder = None if folder is None else Path(folder).expanduser()
        if self._folder:
            check_free(self._folder / "best_model.zip", overwrite)
        self._given_judge = judge
        self._may_overwrite = overwrite
        self._wrappers = {"wrappers": wrappers, "vec_wrappers": vec_wrappers}
        self.curve = _Curve(steps=[], win_rate=[])
        self.regrets: list[float] = []
        self.greedy = self.best_win_rate = -math.inf
        self.best_parameters: Any = None

    def _on_training_start(self) -> None:
        planned = self.locals["total_timesteps"] - self.model.num_timesteps
        self._gap = self._every or max(planned // _EVALUATIONS, 1)
        variant = from_sb3(self.model, **self._wrappers).variant
        self.curve.variant = variant
        self._judge = judge_if_any(variant, self._given_judge) if self._regret_deals != 0 else None
        self._evaluate()  # so that a fine-tune that only does harm keeps what it started with

    def _on_step(self) -> bool:
        if self.num_timesteps >= self.curve["steps"][-1] + self._gap:
            self._evaluate()
        return True

    def _on_training_end(self) -> None:
        self._evaluate()

    def _evaluate(self) -> None:
        agent = from_sb3(self.model, **self._wrappers)
        steps = self.model.num_timesteps
        deals = self._deals
        if isinstance(deals, int):
            deals = held_out(FIRST_TUNING_DEAL, deals, agent.deal_pools)
        self.curve.deals = (
            None if deals is not self._deals and _must_be_exact(agent, deals) else deals
        )
        if self.curve.deals is None:
            win_rate = exact_win_rate(agent, progress=False)
            self.greedy = exact_win_rate("greedy", agent.variant, progress=False)
        else:
            results = evaluate({"model": agent}, deals, ceiling=False, progress=False)
            win_rate = results.win_rate("model").value
            self.greedy = float(results.greedy_won.mean())
        self.curve["steps"].append(steps)
        self.curve["win_rate"].append(win_rate)
        self.logger.record("held_out/win_rate", win_rate)
        self.logger.record("held_out/greedy_win_rate", self.greedy)
        if self._judge:
            rated = deals[: self._regret_deals or 2 * self._judge.games_a_task]
            found = diagnose(agent, rated, judge=self._judge, progress=False)
            self.regrets.append(found.regret.value)
            self.logger.record("held_out/regret", found.regret.value)
        self.logger.dump(steps)
        if self.verbose:
            print(f"{steps:,} steps: wins {win_rate:.1%}, greedy {self.greedy:.1%}")
        if win_rate > self.best_win_rate:
            self.best_win_rate = win_rate
            self.best_parameters = copy.deepcopy(self.model.get_parameters())
            if self._folder:
                self._save(self._folder)

    def _save(self, folder: Path) -> None:
        zipped = io.BytesIO()
        self.model.save(zipped)
        files = {folder / "best_model.zip": zipped.getvalue()}
        if normaliser := self.model.get_vec_normalize_env():
            for place in (folder, folder / "best_model"):  # where SB3's users look, and `load`
                files[place / "vecnormalize.pkl"] = pickle.dumps(normaliser)
        with unless_in_use("the best model"):
            for path, data in files.items():
                # The first is written as training starts, which is when a second run is refused.
                write_bytes(path, data, overwrite=self._may_overwrite)
                self._may_overwrite = True


def _must_be_exact(agent: Agent, deals: range) -> bool:
    variant = agent.variant
    if agent.sees_hidden_cards or not deals_met(agent.deal_pools, Deals(deals), variant):
        return False
    return different_games(variant) <= MOST_GAMES if agent.remembers else can_be_tabulated(variant)
