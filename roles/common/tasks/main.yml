---
# stress.yml opens and judges the run itself. This serves playbooks that use a suite's role directly.
- name: Open the run
  shakedown.cluster.open_run:
  delegate_to: "{{ report_host | default(inventory_hostname, true) }}"
  notify: shakedown finished
