---
galaxy_info:
  author: Shakedown maintainers
  description: Variables that all suites share, and the opening and judging of a run
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
allow_duplicates: true  # a suite that comes after a verdict needs another
