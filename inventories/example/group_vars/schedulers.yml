---
# One-CPU jobs that run `true`. With these, a run submits 1,808 jobs in all.
burst_tiers: [100, 500]
burst_repeats: 3

# Without these, the cluster's defaults.
# burst_partition: batch
# burst_account: myproject
# burst_qos: normal

# If the client commands come from a module, or are not on the PATH that ssh gives a command.
# scheduler_env:
#   PATH: /opt/slurm/bin:$PATH
#   SLURM_CONF: /opt/slurm/etc/slurm.conf

# Other users would notice what this allows: exclusive jobs, a ramp, and over half of the free MaxJobCount.
allow_disruption: false
