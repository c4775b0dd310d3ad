"""The Gymnasium adapters. Moves and rewards come from the core."""
