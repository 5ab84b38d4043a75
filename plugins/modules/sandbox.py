"""Documentation. The work is done by the action plugin of the same name."""

DOCUMENTATION = r"""
module: sandbox
short_description: Start or stop a real, throwaway scheduler
description:
  - It ends with ansible-playbook at the latest, unless O(sandbox_keep) is set. Each option may also be set as a
    variable.
author: Shakedown maintainers
options:
  step:
    description: V(stop) also reports daemons that died or would not stop.
    type: str
    choices: [start, stop]
    default: start
extends_documentation_fragment:
  - shakedown.cluster.variables
  - shakedown.cluster.variables.sandbox
  - shakedown.cluster.variables.slurm_config
"""

EXAMPLES = r"""
- name: Run a job of your own in a sandbox
  hosts: schedulers
  gather_facts: false
  tasks:
    - name: Start it
      shakedown.cluster.sandbox:
        sandbox_nodes: 1
      register: sandbox
    - name: Run the job
      ansible.builtin.command: "{{ sandbox.directory }}/bin/sbatch --wait --output=/dev/null --wrap=true"
      environment:
        SLURM_CONF: "{{ sandbox.env.SLURM_CONF }}"
      changed_when: true
    - name: Stop it
      shakedown.cluster.sandbox:
        step: stop
"""

RETURN = r"""
directory:
  description: Where it lives. C(bin) has its programs, and C(log) its logs.
  returned: when started
  type: str
env:
  description: What its clients need in their environment. C($PATH) in C(PATH) stands for the inherited one.
  returned: when started
  type: dict
"""
