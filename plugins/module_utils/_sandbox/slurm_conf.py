"""The sandbox's slurm.conf."""

from __future__ import annotations

import os
import pwd
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Place:
    directory: Path
    address: str
    controller_port: int
    free_port: Callable[[], int]
    plugin_dir: Path | None
    version: tuple[int, ...]
    settings: Mapping[str, str]  # further lines that the sandbox itself needs


def write(place: Place, options: Mapping[str, Any]) -> list[str]:
    """Writes slurm.conf and its neighbours. Returns the nodes that need a slurmd."""
    directory, user = place.directory, pwd.getpwuid(os.getuid()).pw_name
    settings = {
        "ClusterName": "shakedown",
        "SlurmctldHost": f"localhost({place.address})",
        "SlurmctldPort": place.controller_port,
        "SlurmUser": user,
        "SlurmdUser": user,
        "AuthType": "auth/munge",
        "CredType": "cred/munge",
        "AuthInfo": f"socket={directory}/run/munge.sock",
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "PluginDir": place.plugin_dir,
        "StateSaveLocation": directory / "state",
        "SlurmdSpoolDir": directory / "spool/%n",
        "SlurmctldPidFile": directory / "run/slurmctld.pid",
        "SlurmdPidFile": directory / "run/slurmd-%n.pid",
        "SlurmctldLogFile": directory / "log/slurmctld.log",
        "SlurmdLogFile": directory / "log/slurmd-%n.log",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "MpiDefault": "none",
        "MailProg": "/bin/true",
        "SlurmdParameters": "config_overrides",
        "ReturnToService": 2,
        "KillWait": 2,
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SchedulerParameters": "bf_interval=1,batch_sched_delay=0,sched_min_interval=0",
        **place.settings,
    }
    nodes = [f"node{number}" for number in range(1, options["sandbox_nodes"] + 1)]
    lines = [f"{key}={value}" for key, value in settings.items() if value is not None]
    for node in nodes:
        where = f"NodeHostname=localhost NodeAddr={place.address} Port={place.free_port()}"
        lines.append(
            f"NodeName={node} {where} CPUs={options['sandbox_cpus']} RealMemory={1024 * options['sandbox_cpus']}"
        )
    lines.append(f"PartitionName=primary Nodes=node[1-{len(nodes)}] Default=YES")
    (directory / "slurm.conf").write_text("\n".join(lines) + "\n")
    # "disabled" came with 24.05. Version 1 does nothing until a plugin asks for it, and version 2 needs systemd.
    (directory / "cgroup.conf").write_text(f"CgroupPlugin={'disabled' if place.version >= (24, 5) else 'cgroup/v1'}\n")
    return nodes
