"""The policy in torch. `player.PolicyAgent` is the same actor in NumPy."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from tripeaks_agents.ppo.distribution import QuickCategorical
from tripeaks_env.checks import InputError, needs_extra, warn
from tripeaks_env.core import features
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import Settings

with needs_extra("train"):
    import torch
    from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
    from stable_baselines3.common.torch_layers import FlattenExtractor
    from torch import nn


# Logits. A finished game gets the draw; and all of these outrank an action that a mask bars.
_ILLEGAL, _IMPOSSIBLE_DRAW = -2e4, -1e4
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
        self.latent_dim_pi, self.latent_dim_vf = actions, [width, *critic][-1]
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
        logits = scores.new_full((len(rows), self.latent_dim_pi), _ILLEGAL)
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
            `activation_fn`, `ortho_init` and a features extractor are ignored, with a warning.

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
        self.counts = not keys or "unseen" in keys
        # Saved models name these and were trained without them, so they cannot take effect now.
        if ignored := [key for key in _FIXED if keywords.get(key, _FIXED[key]) != _FIXED[key]]:
            warn(f"TriPeaksPolicy ignores {', '.join(ignored)}: net_arch alone shapes its network")
        if keywords.get("net_arch") in ([], (), {}):
            warn('an empty net_arch gives the default: for no layers, write {"pi": [], "vf": []}')
        keywords["net_arch"] = keywords.get("net_arch") or {"pi": [128, 64], "vf": [128, 64]}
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
        self.action_dist, self.action_net = QuickCategorical(), nn.Identity()
        self.value_net = nn.Linear(self.mlp_extractor.latent_dim_vf, 1)
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def extract_features(self, obs: Any, features_extractor: Any = None) -> torch.Tensor:
        # Left as bytes: most rows are empty, and only those in use are worth converting.
        if self.trained and isinstance(obs, dict):
            variant = self.trained.variant
            return self.features_of(self._observed(obs, variant), variant)
        stacked = obs.shape[2] != features.BY_POSITION + self.mlp_extractor.latent_dim_pi - 1
        if stacked or (obs[:, 0, features.ACTION] != self.mlp_extractor.latent_dim_pi).any():
            raise InputError(
                "TriPeaksPolicy reads action numbers from its features, and a wrapper has changed "
                "them: leave out VecFrameStack, and give VecNormalize norm_obs=False"
            )
        return obs

    def features_of(self, observed: Observations, variant: Variant) -> torch.Tensor:
        rows = (observed if self.counts else observed.without_counts()).features(variant)
        return torch.from_numpy(rows).to(self.device)

    def forward(self, obs: Any, deterministic: bool = False, action_masks: Any = None) -> Any:
        return super().forward(self._by_rules_shown(obs, action_masks), deterministic, action_masks)

    def evaluate_actions(self, obs: Any, actions: Any, action_masks: Any = None) -> Any:
        rows = self._by_rules_shown(obs, action_masks)
        return super().evaluate_actions(rows, actions, action_masks)

    def get_distribution(self, obs: Any, action_masks: Any = None) -> Any:
        rows = self.extract_features(self._by_rules_shown(obs, action_masks))
        distribution = self._get_action_dist_from_latent(self.mlp_extractor.forward_actor(rows))
        distribution.apply_masking(action_masks)
        return distribution

    def predict_values(self, obs: Any) -> torch.Tensor:
        return self.value_net(self.mlp_extractor.forward_critic(self.extract_features(obs)))

    def _by_rules_shown(self, obs: Any, masks: Any) -> Any:
        """SB3 lets a model move to an environment with other rules, and only the masks tell."""
        if masks is None or not self.trained or not isinstance(obs, dict):
            return obs
        observed = self._observed(obs, self.trained.variant, torch.as_tensor(masks).cpu().numpy())
        if (shown := observed.rules_shown(self.trained.variant)) != self.trained.variant:
            warn(
                f"this policy was made for {self.trained.variant}, but the masks are those of "
                f"{shown}: move it with tripeaks_agents.save and load_sb3(folder, env)"
            )
        return self.features_of(observed, shown)

    def _observed(self, obs: Any, variant: Variant, masks: Any = None) -> Observations:
        if torch.jit.is_tracing() or torch.compiler.is_exporting():
            raise InputError(
                "on the dictionary, TriPeaksPolicy computes its features outside torch, so it "
                "cannot be traced or exported: export it on the observations of FeatureWrapper(env)"
            )
        arrays = {key: values.cpu().numpy() for key, values in obs.items()}
        info = {} if masks is None else {"action_mask": masks}
        return Observations.of(arrays, info, variant, partly=True)
