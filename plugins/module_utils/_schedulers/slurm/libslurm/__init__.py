"""Submits through the Slurm library that sbatch uses, with no compiler or header."""
