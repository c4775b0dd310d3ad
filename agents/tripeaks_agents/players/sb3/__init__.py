"""A user's Stable-Baselines3 model as an agent."""

from tripeaks_env.checks import needs_extra

with needs_extra("train"):
    import stable_baselines3  # noqa: F401
