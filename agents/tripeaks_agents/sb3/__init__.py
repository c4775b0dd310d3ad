"""A user's Stable-Baselines3 model as an agent."""
