---
# Both hosts are this machine, so whatever adapters it has, the sweep is TCP on loopback.
sweep_engine: tcp
sweep_address: 127.0.0.1
sweep_seconds: 0.1
