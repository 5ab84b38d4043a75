---
- name: Test the cluster
  ansible.builtin.import_playbook: playbooks/stress.yml
