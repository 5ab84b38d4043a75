"""A simulated InfiniBand subnet with a real subnet manager, for the real infiniband-diags.

node1 and node2 hang on leaf1, node3 and node4 on leaf2, and port 7 joins the leaves. The tools attach at node1.
Everything talks through Unix sockets whose name no other subnet has.
"""

import os
import shlex
import subprocess
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support import programs
from tests.support.waiting import wait_for

_TOOLS = ("opensm", "ibstat", "smpquery", "iblinkinfo", "ibqueryerrors", "perfquery")
_CABLES = (
    ("node1", 1, "leaf1", 1),
    ("node2", 1, "leaf1", 2),
    ("node3", 1, "leaf2", 1),
    ("node4", 1, "leaf2", 2),
    ("leaf1", 7, "leaf2", 7),
)


@dataclass(frozen=True)
class Subnet:
    directory: Path
    simulator: subprocess.Popen

    @property
    def path(self):
        """A PATH on which the tools reach this subnet and no other."""
        return f"{self.directory / 'bin'}:{os.environ['PATH']}"

    def run(self, *argv):
        env = {**os.environ, "PATH": self.path}
        return subprocess.run(
            argv, env=env, cwd=self.directory, capture_output=True, text=True, timeout=60, check=False
        )

    def console(self, command):
        """Returns once the simulator has done it."""
        log = self.directory / "ibsim.log"
        done = log.read_text().count("simulator verbose level")
        print(f"{command}\nVerbose", file=self.simulator.stdin, flush=True)
        wait_for(lambda: log.read_text().count("simulator verbose level") > done, command)

    def set_counter(self, node, port, name, value):
        self.console(f'PerformanceSet "{node}"[{port}] PortCounters.{name}={value}')


@contextmanager
def subnet(directory, narrow=(), managed=True):
    """The cables of the nodes in `narrow` train at 1X."""
    tools = programs.debian("ibsim-utils", "libumad2sim0", "opensm", "infiniband-diags")
    name = f"shakedown-{uuid.uuid4().hex}"
    _write_wrappers(directory / "bin", tools, name)
    (directory / "topology").write_text(_topology(narrow))
    env = {**os.environ, "IBSIM_SOCKNAME": name, "OSM_TMP_DIR": str(directory), "OSM_CACHE_DIR": str(directory)}
    with ExitStack() as stack:

        def start(label, *argv):
            with (directory / f"{label}.log").open("w") as log:
                process = subprocess.Popen(
                    argv, env=env, cwd=directory, stdin=subprocess.PIPE, stdout=log, stderr=log, text=True
                )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        network = Subnet(directory, start("ibsim", tools["ibsim"], "-s", "topology"))
        network.console("")
        if managed:
            (directory / "opensm.conf").touch()
            start("opensm", directory / "bin/opensm", "--config", "opensm.conf", "--log_file", "stdout")
            active = 2 * len(_CABLES)
            wait_for(lambda: network.run("iblinkinfo").stdout.count("Active/") == active, "the subnet", every_s=0.2)
        yield network


def _write_wrappers(directory, tools, socket_name):
    directory.mkdir(parents=True)
    preload = next(tools.root.rglob("libumad2sim.so"))
    settings = [f"IBSIM_SOCKNAME={socket_name}", f"LD_PRELOAD={preload}", f"LD_LIBRARY_PATH={tools.library_path}"]
    for tool in _TOOLS:
        argv = ["env", "-u", "IBSIM_SERVER_NAME", *settings, str(tools.root / "usr/sbin" / tool)]
        (directory / tool).write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
        (directory / tool).chmod(0o755)


def _topology(narrow):
    nodes = {}
    for near, near_port, far, far_port in _CABLES:
        width = " w=1" if near in narrow else ""
        nodes.setdefault(near, []).append(f'[{near_port}] "{far}"[{far_port}]{width}\n')
        nodes.setdefault(far, []).append(f'[{far_port}] "{near}"[{near_port}]{width}\n')
    heads = {name: f'{"Switch 8" if name.startswith("leaf") else "Hca 1"} "{name}"\n' for name in nodes}
    return "\n".join(heads[name] + "".join(ports) for name, ports in nodes.items())
