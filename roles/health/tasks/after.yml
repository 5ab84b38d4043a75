---
- name: Read the ports again
  shakedown.cluster.health:
    step: after

- name: Judge every host against its peers
  shakedown.cluster.health:
    step: measure
  run_once: true  # noqa: run-once[task]
