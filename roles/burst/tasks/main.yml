---
- name: Check for room, warm up, and fire the bursts
  shakedown.cluster.burst:
