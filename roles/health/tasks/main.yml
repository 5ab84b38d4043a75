---
- name: Take the first reading
  ansible.builtin.import_tasks: before.yml

- name: Take the second reading and judge
  ansible.builtin.import_tasks: after.yml
