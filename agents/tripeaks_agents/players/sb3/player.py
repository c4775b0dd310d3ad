"""A user's Stable-Baselines3 model as an agent."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.maskable.utils import get_action_masks

from tripeaks_agents.players.sb3.inputs import Inputs, Wrap
from tripeaks_agents.players.sb3.provenance import candidates_for, pools_of, rules_learnt
from tripeaks_agents.ppo.policy import TriPeaksPolicy
from tripeaks_env.agent import Agent, PositionAgent
from tripeaks_env.checks import InputError
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import Observation
from tripeaks_env.envs.deckless import DecklessEnv

_FAR_BEHIND = -1e300
_BARRED = -1e30  # by the user's own mask; it is still ahead of an illegal move


class _Game:
    """What the wrappers and the network remember of one row's game."""

    def __init__(self, deckless: DecklessEnv, outer: Any) -> None:
        self.deckless = deckless
        self.outer = outer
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

    def allowed(self) -> np.ndarray:
        """The mask that the wrappers give, which may be narrower than the rules'."""
        mask = get_action_masks(self.outer)[0].astype(np.bool_)
        if not (mask & self.deckless.action_masks()).any():
            raise InputError(
                "the mask of this model's wrappers allows no legal move. It must be worked out "
                "from the environment that the wrapper is given"
            )
        return mask


class Sb3Agent(PositionAgent):
    """Takes the model's best legal action, whether or not it was trained with masks.

    Wrappers and recurrent networks have a past. For them a row is one game for as long as each
    position is one move on from the last.
    """

    def __init__(
        self, model: Any, wrappers: Wrap, vec_wrappers: Wrap, keywords: dict[str, Any]
    ) -> None:
        self._inputs = Inputs(model, candidates_for(model, keywords), wrappers, vec_wrappers)
        super().__init__(self._inputs.settings.variant, rules_learnt(model))
        if self._inputs.wrapped and not self.trained and not keywords:
            raise InputError(
                "this model does not record its environment: give from_sb3 the arguments that it "
                'was made with, such as game="tripeaks", wrap=True and skip_forced=False'
            )
        self._policy = model.policy
        self.deal_pools = pools_of(model)
        self._recurrent = hasattr(self._policy, "lstm_actor")
        self._games: dict[int, _Game] = {}
        self.remembers = bool(self._inputs.wrapped or self._inputs.maskers or self._recurrent)
        if self.remembers:
            self.batch_size = 250
        self.sees_hidden_cards = self._inputs.settings.observation == "full"
        self._deck: Any = None  # the ranks in each game of the latest batch, if it sees them

    def playing(self, variant: Variant) -> Agent:
        agent = super().playing(variant)
        agent.begin(0)
        return agent

    def begin(self, games: int) -> None:
        self._games = {}

    def read(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Observations:
        if self.sees_hidden_cards:
            if "deck" not in obs:
                raise InputError('this model needs observation="full": give it to evaluate')
            self._deck = obs["deck"]
        return super().read(obs, info)

    def prefer(self, observed: Observations) -> np.ndarray:
        choices = self._inputs.settings.choices
        masks = observed.action_mask
        asked = masks.sum(1) > self._inputs.settings.skip_forced  # as it was in training
        scores = np.zeros((len(masks), self._inputs.settings.actions))
        self._policy.set_training_mode(False)
        with torch.no_grad():
            if self.remembers:
                self._score_with_a_past(observed, asked, scores)
            elif asked.any() and isinstance(self._policy, TriPeaksPolicy):
                rows = self._policy.features_of(observed.rows(asked), self.variant)
                logits = self._policy.distribution_of(rows).distribution.logits
                scores[asked] = logits.cpu().numpy()
            elif asked.any():
                deck = self._deck[asked] if self.sees_hidden_cards else None
                obs = self._inputs.direct(observed.rows(asked), self.variant, deck)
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
            game = self._games[row]
            position = b"".join(part[row].tobytes() for part in observed)
            if position != game.position:
                game.position = position
                deck = self._deck[row] if self.sees_hidden_cards else None
                if not game.deckless.follow(observed, row, deck):
                    game.scores = game.memory = None
                if asked[row]:
                    moved.append(game)
        if moved:
            obs = _joined([self._inputs.fitted(game.observation()) for game in moved])
            for game, row_scores in zip(moved, self._scores(self._tensor(obs), moved), strict=True):
                game.scores = row_scores
                if isinstance(self._policy, MaskableActorCriticPolicy):
                    game.scores = np.where(game.allowed(), row_scores, _BARRED)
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
