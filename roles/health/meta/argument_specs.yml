---
argument_specs:
  main:
    short_description: Name the bad ports, adapters and cables of an InfiniBand or RoCE fabric
    description:
      - Reads every host's RDMA ports twice, and compares each host with its peers. One host also scans the fabric with infiniband-diags.
      - It changes nothing, and resets no counter.
      - To watch the error counters under a load of your own, run C(tasks_from=before), the load, and C(tasks_from=after).
    examples: |
      - name: Check the ports of a new rack
        hosts: fabric
        gather_facts: false
        roles:
          - role: shakedown.cluster.health
            health_expect_rate:
              "mlx5_*": 400
            health_ignore: [mlx5_bond_0]
    options:
      health_sysfs_root:
        type: str
        default: /sys/class/infiniband
        description:
          - Where the host lists its RDMA devices.
      health_expect_rate:
        type: raw
        description:
          - The least rate of every port, such as C(400), C(400G), C(NDR) or C(2X NDR). Without it, a port is compared with the same port on the other hosts.
          - A mapping gives rates to port patterns. The most specific pattern wins, and one that matches no port fails. As text, C(mlx5_*=400,mlx5_bond_0=200).
      health_ignore:
        type: list
        elements: str
        default: []
        description:
          - Shell patterns for what is down or odd on purpose. They match a device (C(mlx5_2)), a port (C(mlx5_2/1)), one case (C(mlx5_2 pcie)),
            any of those on one host (C(gpu07:mlx5_2)), or a switch port (C(leaf1/17)).
      health_peer_group:
        type: str
        description:
          - Hosts are compared only with those that have the same value. Set it in the C(group_vars) of each kind of host.
      health_thresholds:
        type: dict
        default: {}
        description:
          - The growth that still passes, by the counter's name in sysfs, such as C(symbol_error=0). It overrides single built-in thresholds,
            and can add any other counter of the driver.
      health_interval:
        type: float
        default: 5
        description:
          - The least seconds between the two readings. The time that a sweep takes counts.
      health_timeout:
        type: float
        default: 120
        description:
          - The seconds that one reading of sysfs, or one diagnostic tool, may take.
      health_fabric_scan:
        type: bool
        default: true
        description:
          - Whether this host may be the one that scans the fabric with C(iblinkinfo) and C(ibqueryerrors).
      health_switch_history:
        type: bool
        default: true
        description:
          - Fail a switch port whose symbol errors are past the threshold in total, and not only when they grow by that much.
