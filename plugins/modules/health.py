"""Documentation. The work is done by the action plugin of the same name."""

DOCUMENTATION = r"""
module: health
short_description: Read RDMA ports, and judge them against their peers
description:
  - One step of the role of the same name.
  - Each option may also be set as a variable. Used outside a run, it writes no reports and fails on a red case.
author: Shakedown maintainers
options:
  step:
    description: V(before) and V(after) read a host. V(measure) judges all hosts, so run it once.
    type: str
    choices: [before, after, measure]
    default: before
extends_documentation_fragment:
  - shakedown.cluster.variables
  - shakedown.cluster.variables.health
"""

EXAMPLES = r"""
- name: Watch the error counters for a while
  hosts: fabric
  gather_facts: false
  tasks:
    - name: Read the ports
      shakedown.cluster.health:
        step: before
    - name: Read them again
      shakedown.cluster.health:
        step: after
    - name: Judge all hosts
      shakedown.cluster.health:
        step: measure
      run_once: true
"""

RETURN = r"""
counts:
  description: The number of cases of each status.
  returned: success
  type: dict
"""
