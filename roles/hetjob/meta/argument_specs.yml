---
argument_specs:
  main:
    short_description: Prove that heterogeneous jobs work, on EXTERNAL nodes and on ordinary ones
    description:
      - Nine scenarios for EXTERNAL nodes, which need Slurm 26.05.3 or later, and the same nine on ordinary nodes.
      - What the cluster cannot do is skipped with the reason. Exclusive jobs need C(allow_disruption), and restarts
        C(scheduler_restart_command) as well.
    examples: |
      - hosts: schedulers
        gather_facts: false
        roles:
          - role: shakedown.cluster.hetjob
            vars:
              hetjob_scenarios: [regular_external, regular_component_cancel]
    options:
      hetjob_scenarios:
        type: list
        elements: str
        default: []
        description:
          - Run only these, and never skip them. They are C(external), C(concurrent), C(mixed_runs), C(component_cancel),
            C(mixed_completes), C(nodes_reused), C(restart_external), C(restart_mixed) and C(restart_held), and each of
            them with C(regular_) in front.
      hetjob_partition:
        type: str
        description:
          - The partition of ordinary components. Without it, the default one if it has three usable nodes, else the largest.
      hetjob_external_partition:
        type: str
        description:
          - The partition of external components. Without it, one is chosen in the same way among those with EXTERNAL nodes.
      hetjob_sbatch_options:
        type: list
        elements: str
        default: []
        description:
          - Long options for every component, such as C(--account=ops).
      hetjob_work_dir:
        type: str
        description:
          - A directory that the host shares with the nodes, for the output of mixed jobs. Without it, one in C(agent_dir),
            which is in the user's home.
      hetjob_timeout:
        type: int
        default: 30
        description:
          - Seconds to wait for a change of state. A job gets three times the cluster's C(bf_interval) on top of this to start.
