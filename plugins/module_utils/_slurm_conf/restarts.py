"""Which changes `scontrol reconfigure` cannot make, by Slurm's manual and its slurmctld/read_config.c."""

from __future__ import annotations

from .config import Config
from .edit import Version
from .records import nodes_of

_REEXECUTES_SINCE = (23, 11)  # from here on a reconfigure starts a new process, which keeps only its sockets
_ALWAYS = ("AuthType", "AuthAltTypes", "SlurmctldPort", "SlurmdPort", "SlurmctldHost", "SlurmUser")
_BEFORE_THAT = (
    *("AccountingStorageEnforce", "BurstBufferType", "CoreSpecPlugin", "CredType", "GresTypes", "JobContainerType"),
    *("MaxJobCount", "MaxNodeCount", "PluginDir", "PowerPlugin", "ProctrackType", "SchedulerType", "SelectType"),
    *("SelectTypeParameters", "SlurmctldParameters", "StateSaveLocation", "SwitchType"),
)
_HARDWARE = (
    *("boards", "sockets", "socketsperboard", "corespersocket", "threadspercore", "cpus", "realmemory", "tmpdisk"),
    *("corespeccount", "cpuspeclist", "memspeclimit", "gres"),
)


def keys_needing_restart(version: Version) -> tuple[str, ...]:
    return _ALWAYS if version >= _REEXECUTES_SINCE else _ALWAYS + _BEFORE_THAT


def nodes_need_restart(version: Version) -> bool:
    return version < _REEXECUTES_SINCE


def restart_reasons(before: Config, after: Config, version: Version) -> list[str]:
    reasons = [key for key in keys_needing_restart(version) if before.get(key) != after.get(key)]
    if _listening(before) != _listening(after):
        reasons.append("the addresses that the daemons listen on")
    if nodes_need_restart(version):
        old, new = nodes_of(before), nodes_of(after)
        if old.keys() != new.keys():
            reasons.append("the set of nodes")
        elif any(old[name].get(key) != new[name].get(key) for name in new for key in _HARDWARE):
            reasons.append("a node's hardware")
    return reasons


def _listening(config: Config) -> set[str]:
    items = (config.get("CommunicationParameters") or "").lower().split(",")
    return {item for item in items if item.endswith(("inaddrany", "ipv4", "ipv6"))}
