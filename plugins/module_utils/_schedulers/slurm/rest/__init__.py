"""Submits through slurmrestd."""
