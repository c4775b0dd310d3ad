"""Plays agents on the same deals, and says how sure the comparison is."""
