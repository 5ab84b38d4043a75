---
- name: Bring slurm.conf to what the inventory declares
  ansible.builtin.import_playbook: playbooks/provision.yml
