"""What the search has to say about a position or a game."""
