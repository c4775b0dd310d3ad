"""The policy in torch. `players.policy.PolicyAgent` is the same actor in NumPy."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from tripeaks_agents.ppo.distribution import QuickCategorical
from tripeaks_agents.ppo.features import features as features_of_position
from tripeaks_agents.store.migration import upgraded_policy_keywords
from tripeaks_env.checks import InputError, needs_extra
from tripeaks_env.core import features
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import Settings
from tripeaks_env.engine.spaces import label_of

with needs_extra("train"):
    import torch
    from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
    from stable_baselines3.common.torch_layers import FlattenExtractor
    from torch import nn


# Logits. A finished game gets the draw; and all of these outrank an action that a mask bars.
_ILLEGAL = -2e4
_IMPOSSIBLE_DRAW = -1e4
#: SB3's keywords that this network has no use for, and the value of each that describes it.
_FIXED: dict[str, Any] = {
    "activation_fn": nn.ReLU,
    "ortho_init": False,
    "features_extractor_class": FlattenExtractor,
    "share_features_extractor": True,
}


class _Networks(nn.Module):
    """One actor scores each action's row; the critic reads the draw's: the board as it is."""

    scales: torch.Tensor

    def __init__(self, width: int, actions: int, actor: Sequence[int], critic: Sequence[int]):
        super().__init__()
        self.latent_dim_pi = actions
        self.latent_dim_vf = [width, *critic][-1]
        scales = 1 / torch.tensor(features.usual_sizes(width))
        self.register_buffer("scales", scales, persistent=False)
        score = [width, *actor][-1], 1
        self.actor = nn.Sequential(*_layers(width, actor), nn.Linear(*score, bias=False))
        self.critic = nn.Sequential(*_layers(width, critic))
        # With wrap these inputs are always 0 and never trained: they must not be noise without it.
        edges = [features.EDGE_AHEAD, features.EDGE_BEHIND]
        self.actor.get_parameter("0.weight").data[:, edges] = 0
        # A draw is seldom right while a card fits, and a policy that starts there wins at once.
        self.draw_bias = nn.Parameter(torch.tensor([-3.0]))

    def forward(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.forward_actor(rows), self.forward_critic(rows)

    def forward_actor(self, rows: torch.Tensor) -> torch.Tensor:
        actions = rows[:, :, features.ACTION].long()
        # With no card to play there is no choice, and nothing to score.
        game, row = ((actions > 0) & (actions[:, 1:2] > 0)).nonzero(as_tuple=True)
        chosen = rows.flatten(0, 1).index_select(0, game * features.ROWS + row)
        scores = self.actor(self._scaled(chosen)).squeeze(1) + self.draw_bias * (row == 0)
        logits = scores.new_full((rows.shape[0], self.latent_dim_pi), _ILLEGAL)
        logits[:, -1] = 0
        logits = logits.index_put((game, actions[game, row] - 1), scores)
        logits[:, -1] += _IMPOSSIBLE_DRAW * (rows[:, 0, features.STOCK] == 0)
        return logits

    def forward_critic(self, rows: torch.Tensor) -> torch.Tensor:
        return self.critic(self._scaled(rows[:, 0]))

    def _scaled(self, rows: torch.Tensor) -> torch.Tensor:
        return rows.to(self.scales.dtype, copy=True).mul_(self.scales)  # mixed types are slower


def _layers(width: int, sizes: Sequence[int]) -> list[nn.Module]:
    pairs = pairwise([width, *sizes])
    return [layer for pair in pairs for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]


class TriPeaksPolicy(MaskableActorCriticPolicy):
    """A policy for `MaskablePPO` that scores every legal move with the same small network.

    It takes the dictionary observation and computes `features` from it, or takes the features of
    `FeatureVecEnv` or `FeatureWrapper`. It knows the rules, so it gives legal actions even without
    masks. It refuses observations that `VecNormalize` or `VecFrameStack` have changed.

    Args:
        observation_space: Given by `MaskablePPO`.
        action_space: Given by `MaskablePPO`.
        *args: Given by `MaskablePPO`: the learning rate schedule.
        **keywords: Your `policy_kwargs`. `net_arch` sets the hidden layers, by default
            `{"pi": [128, 64], "vf": [128, 64]}`, and `optimizer_class` the optimizer.
            Another `activation_fn`, `ortho_init` or features extractor is refused.

    Examples:
        >>> from sb3_contrib import MaskablePPO
        >>> from tripeaks_agents import TriPeaksPolicy
        >>> from tripeaks_env.sb3 import TriPeaksVecEnv
        >>> env = TriPeaksVecEnv(64, observation="counts")
        >>> model = MaskablePPO(TriPeaksPolicy, env, n_steps=16, policy_kwargs={"net_arch": [32]})
        >>> model.learn(1_024).num_timesteps
        1024
    """

    mlp_extractor: Any

    def __init__(
        self, observation_space: Any, action_space: Any, *args: Any, **keywords: Any
    ) -> None:
        if "use_sde" in keywords:  # which SB3's own algorithms pass, and MaskablePPO does not
            raise InputError("TriPeaksPolicy is for sb3_contrib.MaskablePPO, not for PPO or A2C")
        if keywords.get("features_extractor_kwargs"):
            raise InputError("TriPeaksPolicy takes no features_extractor_kwargs, only net_arch")
        self.trained = Settings.on_label(observation_space)
        keys = getattr(observation_space, "spaces", None)
        if keys and "stock" in keys:
            raise InputError('observation="full" shows hidden cards, and the policy does not peek')
        if not (keys and self.trained) and (observation_space.shape or (0,))[0] != features.ROWS:
            raise InputError(
                "TriPeaksPolicy takes the environment's own dictionary, or its features: "
                "leave out flatten, choices, and wrappers that change the observation"
            )
        #: Whether it is told which cards are unseen.
        self.counts = "unseen" in keys if keys else label_of(observation_space).get("counts", True)
        keywords = upgraded_policy_keywords(action_space, keywords)
        if others := [key for key in _FIXED if keywords.get(key, _FIXED[key]) != _FIXED[key]]:
            raise InputError(
                f"TriPeaksPolicy cannot take this {others[0]}: net_arch alone shapes its network"
            )
        if keywords.get("net_arch") is None:
            keywords["net_arch"] = {"pi": [128, 64], "vf": [128, 64]}
        super().__init__(observation_space, action_space, *args, **keywords | _FIXED)

    @property
    def layers(self) -> dict[str, list[int]]:
        sizes: Any = self.net_arch
        sizes = sizes if isinstance(sizes, dict) else {"pi": sizes, "vf": sizes}
        return {"actor": list(sizes.get("pi", [])), "critic": list(sizes.get("vf", []))}

    def _build(self, lr_schedule: Any) -> None:
        actions = int(getattr(self.action_space, "n", 0))
        width = (self.observation_space.shape or (0, features.BY_POSITION + actions - 1))[1]
        self.mlp_extractor = _Networks(width, actions, **self.layers)
        self.action_dist = QuickCategorical()
        self.action_net = nn.Identity()
        self.value_net = nn.Linear(self.mlp_extractor.latent_dim_vf, 1)
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def obs_to_tensor(self, observation: Any) -> tuple[Any, bool]:
        """A policy that learnt on the features can `predict` from the dictionary too."""
        if isinstance(observation, dict) and self.observation_space.shape:
            rules = label_of(self.observation_space).get("rules", {})
            observation = features_of_position(observation, counts=self.counts, **rules)
        return super().obs_to_tensor(observation)

    def extract_features(self, obs: Any, features_extractor: Any = None) -> torch.Tensor:
        # Left as bytes: most rows are empty, and only those in use are worth converting.
        if isinstance(obs, dict):
            return self._features_of_dictionary(obs)
        if _is_exporting():
            self._check_that_it_can_be_exported()
        else:
            self._check_features(obs)
        return obs

    @torch.no_grad()
    def logits_of(self, observed: Observations, variant: Variant) -> Any:
        rows = (observed if self.counts else observed.without_counts(variant)).features(variant)
        logits = self.mlp_extractor.forward_actor(torch.from_numpy(rows).to(self.device))
        return logits.cpu().numpy()

    def get_distribution(self, obs: Any, action_masks: Any = None) -> Any:
        rows = self.extract_features(obs)
        distribution = self._get_action_dist_from_latent(self.mlp_extractor.forward_actor(rows))
        distribution.apply_masking(action_masks)
        return distribution

    def predict_values(self, obs: Any) -> torch.Tensor:
        return self.value_net(self.mlp_extractor.forward_critic(self.extract_features(obs)))

    def _features_of_dictionary(self, obs: dict[str, torch.Tensor]) -> torch.Tensor:
        if self.trained is None or _is_exporting():
            raise InputError(
                "on the dictionary, TriPeaksPolicy computes its features outside torch, so it "
                "cannot be traced or exported: export it on the observations of FeatureWrapper(env)"
            )
        arrays = {key: values.cpu().numpy() for key, values in obs.items()}
        variant = self.trained.variant
        rows = Observations.of(arrays, {}, variant, self.counts).features(variant)
        return torch.from_numpy(rows).to(self.device)

    def _check_features(self, rows: torch.Tensor) -> None:
        actions = self.mlp_extractor.latent_dim_pi
        stacked = rows.shape[2] != features.BY_POSITION + actions - 1
        if stacked or (rows[:, 0, features.ACTION] != actions).any():
            raise InputError(
                "TriPeaksPolicy reads action numbers from its features, and a wrapper has changed "
                "them: leave out VecFrameStack, and give VecNormalize norm_obs=False"
            )
        if not self.counts and self.trained and _count_cards(rows, self.trained.variant):
            raise InputError(
                "this policy was trained without card counts, and these features have them: "
                "pass counts=False to features or FeatureWrapper"
            )

    def _check_that_it_can_be_exported(self) -> None:
        """An exported graph cannot check its input, so its user must have chosen the features."""
        if not self.counts and self.observation_space.shape is None:
            raise InputError(
                "this policy was trained without card counts, and the usual features have them. "
                "Save it, and export load_sb3(folder, FeatureWrapper(env, counts=False)).policy"
            )


def _is_exporting() -> bool:
    return torch.jit.is_tracing() or torch.compiler.is_exporting()


def _count_cards(rows: torch.Tensor, variant: Variant) -> bool:
    """Whether these features leave the cards under the waste's top out of the unseen ones."""
    now = rows[:, 0].long()
    unseen = now[:, features.RANK_UNSEEN : features.RANK_FREES].sum(1)
    face_up = now[:, features.EXPOSED if variant.layout.hides else features.CARDS_LEFT]
    return bool((unseen + face_up + 1 < variant.cards).any())
