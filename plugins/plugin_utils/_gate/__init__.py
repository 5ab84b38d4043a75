"""The regression gate: it compares cases with a baseline, and decides which are worse."""
