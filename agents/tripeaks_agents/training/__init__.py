"""Training runs: their settings and files, and a learner for each kind of agent."""

from tripeaks_env.checks import needs_extra

with needs_extra("train"):
    import sb3_contrib  # noqa: F401
