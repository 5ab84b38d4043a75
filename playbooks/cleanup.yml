---
- name: Check the inventory
  hosts: localhost:all
  gather_facts: false
  tasks:
    - name: Refuse an inventory with no hosts
      ansible.builtin.assert:
        that: groups.all | length > 0
        fail_msg: The inventory has no hosts, or does not exist. Check the path after -i.
        quiet: true
      run_once: true  # noqa: run-once[task]

- name: Remove what earlier runs left behind
  hosts: all
  gather_facts: false
  tasks:
    - name: Undo the journals of agents that died
      shakedown.cluster.cleanup:
