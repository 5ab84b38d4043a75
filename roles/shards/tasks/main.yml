---
# Each suite cuts the shards itself, so that one agent's journal covers both them and the jobs.
- name: Fire the bursts on every shard at once
  ansible.builtin.include_role:
    name: shakedown.cluster.burst

- name: Spread the heterogeneous jobs over the shards
  ansible.builtin.include_role:
    name: shakedown.cluster.hetjob
