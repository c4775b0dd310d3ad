"""The policy: its features, its network in torch, and the environments that give the features."""
