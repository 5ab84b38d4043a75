---
# The common role has the work: it loads the baseline when it opens the run, and saves it with the verdict.
[]
