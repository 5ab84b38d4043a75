"""Documentation. The work is done by the action plugin of the same name."""

DOCUMENTATION = r"""
module: benchmark
short_description: Run your own commands, and take figures from their output
description:
  - The one task of the role of the same name.
  - Each option may also be set as a variable. Used outside a run, it writes no reports and fails on a red case.
author: Shakedown maintainers
extends_documentation_fragment:
  - shakedown.cluster.variables
  - shakedown.cluster.variables.benchmark
"""

EXAMPLES = r"""
- name: Time a copy
  hosts: all
  gather_facts: false
  tasks:
    - name: Copy zeroes
      shakedown.cluster.benchmark:
        benchmark_commands:
          - name: zeroes
            command: LC_ALL=C dd if=/dev/zero of=/dev/null bs=1M count=200
            metrics:
              time: {pattern: 'copied, (\S+) s', unit: s, better: lower}
"""

RETURN = r"""
counts:
  description: The number of cases of each status.
  returned: success
  type: dict
"""
