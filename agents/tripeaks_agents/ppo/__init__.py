"""The policy: its network in torch and in NumPy, and the environments that give its features."""
