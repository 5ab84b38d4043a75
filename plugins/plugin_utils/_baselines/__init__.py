"""Baselines: what they hold, how they are read, and how they are saved."""
