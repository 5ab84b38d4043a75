---
- name: Check each host and start its agent
  shakedown.cluster.sweep:
    step: start

- name: Sweep every pair, led by one host
  shakedown.cluster.sweep:
    step: measure

- name: Stop the agents
  shakedown.cluster.sweep:
    step: stop
