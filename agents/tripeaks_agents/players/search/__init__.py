"""Expectimax over the exact odds of the unseen cards, with a learned value at its leaves."""
