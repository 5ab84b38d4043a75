---
# The suites start the sandbox themselves when sandbox_enabled is set. The common role's handler stops it.
- name: Start the sandbox
  shakedown.cluster.sandbox:
  register: sandbox_result
