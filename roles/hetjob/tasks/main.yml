---
- name: Run the scenarios
  shakedown.cluster.hetjob:
