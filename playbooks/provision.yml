---
- name: Check the inventory
  hosts: localhost:all
  gather_facts: false
  tasks:
    - name: Refuse an inventory with nothing to provision
      ansible.builtin.assert:
        that: groups.slurm_hosts | default([]) | length > 0
        fail_msg: The inventory has no group slurm_hosts. Put the hosts whose slurm.conf is to be edited in it.
        quiet: true
      run_once: true  # noqa: run-once[task]

- name: Bring slurm.conf to what the inventory declares
  hosts: slurm_hosts
  gather_facts: false
  tasks:
    - name: Include the slurm_config role
      ansible.builtin.import_role:
        name: shakedown.cluster.slurm_config
        rolespec_validate: false  # its first step does that, and takes a blank survey answer as unset
