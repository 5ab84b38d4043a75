---
- name: Read the ports and their error counters
  shakedown.cluster.health:
    step: before
