---
- name: Stop the sandbox
  shakedown.cluster.sandbox:
    step: stop
  listen: shakedown finished

- name: Give the verdict
  shakedown.cluster.judge:
  run_once: true  # noqa: run-once[task]
  listen: shakedown finished
