---
- name: Remove what earlier runs left behind
  ansible.builtin.import_playbook: playbooks/cleanup.yml
