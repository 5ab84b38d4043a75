---
argument_specs:
  main:
    short_description: Run the scheduler suites at once on disjoint sets of nodes
    description:
      - The burst and hetjob suites honour O(shards_count) wherever they run. In your own playbook, this role runs both.
    examples: |
      - hosts: schedulers
        gather_facts: false
        roles:
          - role: shakedown.cluster.shards
            vars:
              shards_count: 2
              sandbox_nodes: 6
              burst_tiers: [10]
    options:
      shards_count:
        type: int
        default: 1
        description:
          - Cut the usable worker nodes into this many disjoint and even shards. A burst runs its whole tier on each.
