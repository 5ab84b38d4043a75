---
sandbox_enabled: true
scheduler_kind: kubernetes
