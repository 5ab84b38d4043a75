"""Documentation. The work is done by the action plugin of the same name."""

DOCUMENTATION = r"""
module: hetjob
short_description: Check heterogeneous jobs on Slurm
description:
  - The one task of the role of the same name.
  - Each option may also be set as a variable. Used outside a run, it writes no reports and fails on a red case.
author: Shakedown maintainers
extends_documentation_fragment:
  - shakedown.cluster.variables
  - shakedown.cluster.variables.sandbox
  - shakedown.cluster.variables.slurm_config
  - shakedown.cluster.variables.shards
  - shakedown.cluster.variables.hetjob
"""

EXAMPLES = r"""
- name: Check one scenario
  hosts: schedulers
  gather_facts: false
  tasks:
    - name: Three components on ordinary nodes
      shakedown.cluster.hetjob:
        hetjob_scenarios: [regular_external]
"""

RETURN = r"""
counts:
  description: The number of cases of each status.
  returned: success
  type: dict
"""
