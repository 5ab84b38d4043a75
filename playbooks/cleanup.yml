---
- name: Remove what earlier runs left behind
  hosts: all
  gather_facts: false
  tasks:
    - name: Undo the journals of agents that died
      shakedown.cluster.cleanup:
