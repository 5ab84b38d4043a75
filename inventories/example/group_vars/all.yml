---
# `ansible-doc -t role shakedown.cluster.burst`, and so on for each role, describes every variable.

# ansible_user: shakedown

# Compare every run with baselines/main.yml. Save that first, with --baseline-save.
# baseline_name: main

# report_dir: reports
