"""Reads slurm.conf as Slurm does, edits it without disturbing the rest, and brings a controller to the result."""
