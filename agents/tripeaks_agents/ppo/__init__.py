"""The policy: its features, its network in torch and in NumPy, and its training."""
