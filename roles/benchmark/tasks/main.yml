---
- name: Run the benchmark commands
  shakedown.cluster.benchmark:
  when: benchmark_commands is defined
