"""The Gymnasium adapters. They hold no rule of the game."""
