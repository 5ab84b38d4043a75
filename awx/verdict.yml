---
# To AWX, a failed job with an "always" path is handled, and its workflow succeeds. This last job keeps it red.
- name: End the workflow with the run's verdict
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Require the artifact of a run that passed
      ansible.builtin.assert:
        that: shakedown_passed | default(false) | bool
        fail_msg: "{{ shakedown_verdict | default('no verdict: provisioning failed, or the run was interrupted') }}"
        success_msg: "{{ shakedown_verdict | default('') }}"
