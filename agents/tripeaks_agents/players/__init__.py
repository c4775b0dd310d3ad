"""The agents, and how a name, a folder or a model becomes one."""
