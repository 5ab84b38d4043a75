"""A real Spur, from SHAKEDOWN_TEST_SPUR_BIN: a directory with spur, spurctld and spurd.

It lives in namespaces of its own, because spurd looks for updates on the internet, and writes to /var and /sys if it
can. Its clients run there too, as an ordinary user, since Spur takes no jobs from root.
"""

import os
import shlex
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.playbook import ROOT
from tests.support.waiting import wait_for

ADDRESS = "127.0.0.1:16817"
_NOBODY = 65534
_LOOPBACK_UP = "import fcntl, socket, struct; fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 0x41))"
_CONF = """cluster_name = "test"
[controller]
listen_addr = "{address}"
raft_listen_addr = "127.0.0.1:16821"
state_dir = "{directory}/state"
[scheduler]
interval_secs = 1
[update]
check_on_startup = false
[metrics]
enabled = false
[auth]
plugin = "none"
[[partitions]]
name = "main"
default = true
nodes = "node[1-{nodes}]"
[[partitions]]
name = "closed"
state = "DOWN"
nodes = "node1"
"""


class Spur:
    def __init__(self, programs, directory, holder_pid):
        self.programs = programs
        self.directory = directory
        namespaces = ["--user", "--net", "--mount", "--preserve-credentials"]
        self._enter = ["nsenter", f"--target={holder_pid}", *namespaces, f"--wd={ROOT}"]
        self._as_user = ["unshare", f"--map-user={os.getuid() or _NOBODY}", f"--map-group={os.getgid() or _NOBODY}"]
        self.prefix = [*self._enter, *self._as_user]
        self.scheduler_env = {"PATH": f"{programs}:$PATH", "SPUR_CONTROLLER_ADDR": f"http://{ADDRESS}"}
        self.env = {"PATH": os.defpath, "HOME": str(directory), "SPUR_CONTROLLER_ADDR": f"http://{ADDRESS}"}

    def start(self, playbook, **variables):
        """A burst on it."""
        # Spur 0.8.0 can lose the end of a job that is over before its start is recorded, so these take a moment.
        usual = {"burst_repeats": 1, "burst_command": "sleep 1", "burst_drain_timeout": 90}
        variables = {"sandbox_enabled": False, "scheduler_env": self.scheduler_env, **usual, **variables}
        env = {"ANSIBLE_REMOTE_TMP": self.directory / "ansible"}
        return playbook(tags="burst", variables=variables, prefix=self.prefix, env=env)

    def run(self, *arguments, check=True):
        argv = [*self.prefix, self.programs / "spur", *arguments]
        done = subprocess.run(argv, env=self.env, capture_output=True, text=True, timeout=60, check=False)
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def queue(self):
        """The names of the jobs that are pending or running."""
        return self.run("squeue", "--noheader", "--format=%j").split()

    @contextmanager
    def daemon(self, name, program, *arguments):
        (self.directory / name).mkdir(exist_ok=True)
        # spurd reports a job's end under the host's name, whatever --hostname says, so each has its own.
        named = ["unshare", "--uts", "sh", "-ec", 'hostname "$0"; exec "$@"', name]
        argv = [
            *self._enter,
            *named,
            *self._as_user,
            self.programs / program,
            "-D",
            "-f",
            self.directory / "spur.conf",
            *arguments,
        ]
        env = {**self.env, "TMPDIR": str(self.directory / name)}
        with (self.directory / f"{name}.log").open("a") as log:
            process = subprocess.Popen(argv, env=env, stdout=log, stderr=log)
        try:
            yield process
        finally:
            process.kill()
            process.wait()


@contextmanager
def spur_cluster(directory, nodes=2):
    if not os.environ.get("SHAKEDOWN_TEST_SPUR_BIN"):
        pytest.skip("set SHAKEDOWN_TEST_SPUR_BIN to a directory with spur, spurctld and spurd")
    (directory / "spur.conf").write_text(_CONF.format(address=ADDRESS, directory=directory, nodes=nodes))
    hide = "for each in /sys/fs/cgroup /var/spool /var/cache; do mount -t tmpfs -o ro none $each; done"
    script = f"{shlex.join([sys.executable, '-c', _LOOPBACK_UP])}; {hide}; echo; exec cat"
    unshare = ["unshare", "--user", "--map-root-user", "--net", "--mount", "sh", "-ec", script]
    with ExitStack() as stack:
        holder = stack.enter_context(subprocess.Popen(unshare, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert holder.stdout.readline(), "this machine does not allow user namespaces"
        spur = Spur(Path(os.environ["SHAKEDOWN_TEST_SPUR_BIN"]).absolute(), directory, holder.pid)
        spur.controller = stack.enter_context(spur.daemon("spurctld", "spurctld", f"--state-dir={directory}/state"))
        wait_for(lambda: "main" in spur.run("sinfo", check=False), "spurctld to answer")
        for number in range(1, nodes + 1):
            where = ["--address=127.0.0.1", f"--listen=127.0.0.1:{17000 + number}"]
            stack.enter_context(spur.daemon(f"node{number}", "spurd", *where))
        wait_for(lambda: spur.run("sinfo", "-hN", "-o", "%P %T").count("main idle") == nodes, "Spur's nodes")
        yield spur
