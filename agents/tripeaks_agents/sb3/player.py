"""A user's Stable-Baselines3 model as an agent."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np
import torch

from tripeaks_agents.agent import Agent
from tripeaks_agents.provenance import candidates_for, pools_of, trained_on
from tripeaks_agents.sb3.inputs import Inputs, Wrap
from tripeaks_env.checks import warn
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import Observation
from tripeaks_env.envs.deckless import DecklessEnv

_FAR_BEHIND = -1e300


class _Game:
    """What the wrappers and the network remember of one row's game."""

    def __init__(self, deckless: DecklessEnv, outer: Any) -> None:
        self.deckless, self.outer = deckless, outer
        self.position = b""
        self.scores: Any = None  # None until the model has seen this game
        self.memory: Any = None

    def observation(self) -> Observation:
        """Step the wrappers on to the position that the deckless environment holds."""
        if self.scores is None:
            return self.outer.reset()
        choices = self.deckless.settings.choices
        self.deckless.expected = int(self.scores.argmax()) if choices else self.deckless.move
        return self.outer.step(np.array([self.deckless.expected]))[0]


class Sb3Agent(Agent):
    """Takes the model's best legal action, whether or not it was trained with masks.

    Wrappers and recurrent networks have a past. For them a row is one game for as long as each
    position is one move on from the last.
    """

    def __init__(
        self, model: Any, wrappers: Wrap, vec_wrappers: Wrap, keywords: dict[str, Any]
    ) -> None:
        self._inputs = Inputs(model, candidates_for(model, keywords), wrappers, vec_wrappers)
        super().__init__(self._inputs.settings.variant, trained_on(model))
        self._policy, self.cautions = model.policy, self._inputs.cautions
        self.deal_pools = pools_of(model)
        self._recurrent = hasattr(self._policy, "lstm_actor")
        self._games: dict[int, _Game] = {}
        if self._inputs.wrapped or self._recurrent:
            self.batch_size = 250
        for caution in self.cautions:
            warn(f"this model's results will be wrong: {caution}")

    def playing(self, variant: Variant) -> Agent:
        agent: Any = super().playing(variant)
        agent._games = {}
        return agent

    def read(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> tuple[Agent, Observations]:
        agent, observed = super().read(obs, info)
        return self if self._games else agent, observed  # a change of rules must not lose the past

    def prefer(self, observed: Observations) -> np.ndarray:
        choices, masks = self._inputs.settings.choices, observed.action_mask
        asked = masks.sum(1) > self._inputs.settings.skip_forced  # as it was in training
        scores = np.zeros((len(masks), self._inputs.settings.actions))
        self._policy.set_training_mode(False)
        with torch.no_grad():
            if self._inputs.wrapped or self._recurrent:
                self._score_with_a_past(observed, asked, scores)
            elif asked.any() and hasattr(self._policy, "features_of"):  # TriPeaksPolicy
                rows = self._policy.features_of(observed.rows(asked), self.variant)
                scores[asked] = self._scores(rows)
            elif asked.any():
                obs = self._inputs.direct(observed.rows(asked), self.variant)
                scores[asked] = self._scores(self._tensor(obs))
        if choices:
            scores = _by_move(scores, observed, self.variant)
        return torch.from_numpy(np.where(masks, scores, _FAR_BEHIND)).softmax(1).numpy()

    def __copy__(self) -> "Sb3Agent":
        agent = object.__new__(type(self))
        vars(agent).update(vars(self))
        return agent

    def __getstate__(self) -> dict[str, Any]:
        """A worker may have no GPU. torch's own format can move every tensor off one."""
        saved = io.BytesIO()
        torch.save(self._policy, saved, pickle_module=cloudpickle)
        return vars(self) | {"_policy": saved.getvalue(), "_games": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._policy = torch.load(io.BytesIO(state["_policy"]), "cpu", weights_only=False)

    def _tensor(self, obs: Observation) -> Any:
        return self._policy.obs_to_tensor(self._inputs.normalised(obs))[0]

    def _score_with_a_past(
        self, observed: Observations, asked: np.ndarray, scores: np.ndarray
    ) -> None:
        moved = []
        for row in np.flatnonzero(observed.action_mask.any(1)).tolist():
            if row not in self._games:
                settings = replace(self._inputs.settings, variant=self.variant)
                self._games[row] = _Game(*self._inputs.chain(settings))
            game, position = self._games[row], b"".join(part[row].tobytes() for part in observed)
            if position != game.position:
                game.position = position
                if not game.deckless.follow(observed, row):
                    game.scores = game.memory = None
                moved += [game] if asked[row] else []
        if moved:
            obs = _joined([self._inputs.fitted(game.observation()) for game in moved])
            for game, row_scores in zip(moved, self._scores(self._tensor(obs), moved), strict=True):
                game.scores = row_scores
        for row in np.flatnonzero(asked).tolist():
            scores[row] = self._games[row].scores

    def _scores(self, obs: Any, games: Sequence[_Game] = ()) -> np.ndarray:
        policy = self._policy
        if hasattr(policy, "q_net"):  # DQN
            scores = policy.q_net(obs)
        elif hasattr(policy, "quantile_net"):  # QR-DQN
            scores = policy.quantile_net(obs).mean(1)
        elif self._recurrent:
            layers, _, width = policy.lstm_hidden_state_shape
            blank = torch.zeros(2, layers, width, device=policy.device)
            memory = torch.stack([blank if g.memory is None else g.memory for g in games], 2)
            starts = torch.zeros(len(games), device=policy.device)
            distribution, after = policy.get_distribution(obs, tuple(memory), starts)
            for game, remembered in zip(games, torch.stack(after).unbind(2), strict=True):
                game.memory = remembered
            scores = distribution.distribution.logits
        elif hasattr(policy, "get_distribution"):
            scores = policy.get_distribution(obs).distribution.logits
        else:  # ARS
            scores = policy.action_net(policy.extract_features(obs, policy.features_extractor))
        return scores.cpu().numpy()


def _joined(rows: list[Observation]) -> Observation:
    if isinstance(rows[0], dict):
        return {key: np.concatenate([row[key] for row in rows]) for key in rows[0]}
    return np.concatenate(rows)


def _by_move(scores: np.ndarray, observed: Observations, variant: Variant) -> np.ndarray:
    """Each move gets the best score of the choices that mean it."""
    best = np.full(observed.action_mask.shape, _FAR_BEHIND / 2)
    np.maximum.at(best, (np.arange(len(best))[:, None], observed.moves_of_choices(variant)), scores)
    return best
