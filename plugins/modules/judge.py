"""Documentation. The work is done by the action plugin of the same name."""

DOCUMENTATION = r"""
module: judge
short_description: Judge a run, and write its final reports
description:
  - Compares with the baseline, saves it if asked, and fails unless a case passed and none is red.
author: Shakedown maintainers
options:
  step:
    description: V(close) judges and sets AWX's artifacts, which a failing task cannot. V(exit) then fails on a red
      verdict. Alone, it does both, with no artifacts for a red run.
    type: str
    choices: [exit, close]
    default: exit
extends_documentation_fragment:
  - shakedown.cluster.variables
"""

EXAMPLES = r"""
- name: A run of your own, with reports
  hosts: schedulers
  gather_facts: false
  tasks:
    - name: Open the run
      shakedown.cluster.open_run:
      run_once: true
    - name: One small burst
      shakedown.cluster.burst:
        burst_tiers: [10]
    - name: Stop the sandbox, if there is one
      shakedown.cluster.sandbox:
        step: stop
    - name: Give the verdict
      shakedown.cluster.judge:
      run_once: true
"""
