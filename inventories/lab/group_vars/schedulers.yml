---
sandbox_enabled: true
