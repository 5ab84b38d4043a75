---
galaxy_info:
  author: Shakedown maintainers
  description: Bring an existing slurm.conf to what the inventory declares
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
# It is no suite: it opens no run, and leaves the reports alone.
dependencies: []
