"""Training runs: their settings and files, and a learner for each kind of agent."""
