"""What is kept on disk: agents and checkpoints, their older formats, and the bundled weights."""
