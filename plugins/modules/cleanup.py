"""Documentation. The work is done by the action plugin of the same name."""

DOCUMENTATION = r"""
module: cleanup
short_description: Remove what runs left on a host that went down
description:
  - Undoes the journals of this user's agents that died. Those of a live run or a kept sandbox are left alone.
author: Shakedown maintainers
extends_documentation_fragment:
  - shakedown.cluster.variables
"""

EXAMPLES = r"""
- name: Clean up
  hosts: all
  gather_facts: false
  tasks:
    - name: Undo the journals of agents that died
      shakedown.cluster.cleanup:
"""

RETURN = r"""
removed:
  description: What was removed.
  returned: success
  type: list
running:
  description: What was left alone, because its run is alive.
  returned: success
  type: list
"""
