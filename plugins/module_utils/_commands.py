"""Running other programs, always with a time limit."""

from __future__ import annotations

import ctypes
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from ._errors import ShakedownError
from ._process import children_by_parent

_PR_SET_CHILD_SUBREAPER = 36
_starting = threading.Lock()
_started: dict[int, subprocess.Popen[bytes]] = {}
_waited_for: set[int] = set()


class CommandTimeoutError(ShakedownError):
    pass


@dataclass(frozen=True)
class Finished:
    argv: Sequence[str]
    code: int
    stdout: str
    stderr: str

    @property
    def words(self) -> str:
        """What the program said about its failure."""
        return (self.stderr.strip() or self.stdout.strip())[-2000:]

    def checked(self) -> str:
        if self.code:
            ending = f"exited {self.code}" if self.code > 0 else f"was killed by signal {-self.code}"
            raise ShakedownError(f"{os.path.basename(self.argv[0])} {ending}: {self.words or 'it printed nothing'}")
        return self.stdout


def start(argv: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Popen in a process group of its own, with a readable error."""
    options.setdefault("stdin", subprocess.DEVNULL)
    try:
        with _starting:
            for pid in [pid for pid, each in _started.items() if each.returncode is not None]:
                del _started[pid]
            process = subprocess.Popen(list(argv), start_new_session=True, **options)
            _started[process.pid] = process
    except OSError as error:
        raise ShakedownError(f"cannot run {argv[0]}: {error.strerror}") from error
    return process


def run(
    argv: Sequence[str],
    *,
    timeout_s: float,
    env: Mapping[str, str] | None = None,
    stdin: str | None = None,
    cwd: str | os.PathLike[str] | None = None,
) -> Finished:
    pipe = subprocess.PIPE
    source = subprocess.DEVNULL if stdin is None else pipe
    with start(argv, env=env, cwd=cwd, stdin=source, stdout=pipe, stderr=pipe) as process:
        _waited_for.add(process.pid)
        try:
            stdout, stderr = process.communicate(None if stdin is None else stdin.encode(), timeout_s)
        except subprocess.TimeoutExpired as error:
            _kill_group(process.pid)
            said = (error.stderr or error.stdout or b"").decode("utf-8", "replace").strip()[-2000:]
            message = f"{os.path.basename(argv[0])} did not finish in {timeout_s:g} s"
            raise CommandTimeoutError(f"{message}: {said}" if said else message) from None
        finally:
            _waited_for.discard(process.pid)
    return Finished(argv, process.returncode, stdout.decode("utf-8", "replace"), stderr.decode("utf-8", "replace"))


class Turn(NamedTuple):
    """One run of a Repeated command. Times are time.monotonic()."""

    began: float
    ended: float
    outcome: Finished | ShakedownError

    def finished(self) -> Finished:
        if isinstance(self.outcome, ShakedownError):
            raise self.outcome
        return self.outcome


@dataclass
class _Running:
    pid: int
    began: float
    output: bytes = b""


class Repeated:
    """A command that is run thousands of times, for a fraction of run()'s CPU. Its two streams are merged."""

    def __init__(self, argv: Sequence[str], env: Mapping[str, str]) -> None:
        self._argv = argv
        self._encoded = [os.fsencode(each) for each in argv]
        self._env = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}

    def run(self, timeout_s: float) -> Finished:
        (turn,) = self.overlapping(1, 1, timeout_s, threading.Event())
        return turn.finished()

    def overlapping(self, count: int, parallel: int, timeout_s: float, stop: threading.Event) -> Iterator[Turn]:
        """Many runs from one thread. Once `stop` is set none starts, and those under way are still waited for."""
        running: dict[int, _Running] = {}  # by pipe, oldest first
        readable = select.poll()
        while (more := count and not stop.is_set()) or running:
            if more and len(running) < parallel:  # one at a time, so that an end is seen without delay
                count, began = count - 1, time.monotonic()
                try:
                    source, pid = self._spawn()
                except OSError as error:
                    yield Turn(began, began, ShakedownError(f"cannot run {self._argv[0]}: {error.strerror}"))
                    continue
                running[source] = _Running(pid, began)
                readable.register(source)
            oldest = next(iter(running))
            deadline = running[oldest].began + timeout_s
            idle = not (more and count and len(running) < parallel)
            events = readable.poll(1000 * max(0.0, deadline - time.monotonic()) if idle else 0)
            now = time.monotonic()
            ended = {}  # and whether in time
            for source, _ in events:
                if text := os.read(source, 4096):
                    running[source].output = running[source].output[-4096:] + text
                else:
                    ended[source] = True
            if now >= deadline:
                ended.setdefault(oldest, False)
            for source, in_time in ended.items():
                readable.unregister(source)
                os.close(source)
                run = running.pop(source)
                yield Turn(run.began, now, self._reap(run, None if in_time else timeout_s))

    def _spawn(self) -> tuple[int, int]:
        source, sink = os.pipe()
        streams = [(os.POSIX_SPAWN_DUP2, sink, 1), (os.POSIX_SPAWN_DUP2, sink, 2)]
        try:
            pid = os.posix_spawn(self._encoded[0], self._encoded, self._env, file_actions=streams, setpgroup=0)
        except OSError:
            os.close(source)
            raise
        finally:
            os.close(sink)
        _waited_for.add(pid)
        return source, pid

    def _reap(self, run: _Running, missed_s: float | None) -> Finished | ShakedownError:
        if missed_s is not None:
            _kill_group(run.pid)
        _waited_for.discard(run.pid)
        code = os.waitstatus_to_exitcode(os.waitpid(run.pid, 0)[1])
        finished = Finished(self._argv, code, run.output.decode("utf-8", "replace"), "")
        if missed_s is None:
            return finished
        name = os.path.basename(self._argv[0])
        return CommandTimeoutError(f"{name} did not finish in {missed_s:g} s: {finished.words}")


def kill_running() -> None:
    """End every command that some thread is waiting for in run()."""
    for pid in list(_waited_for):
        _kill_group(pid)


def _kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def adopt_orphans() -> None:
    """Keep descendants that daemonise in this process's tree, so that they can be found and ended.

    From here on every child must be made by start() or run(): any other is reaped as an orphan.
    """
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise ShakedownError("this kernel refuses PR_SET_CHILD_SUBREAPER")
    threading.Thread(target=_reap_orphans, daemon=True).start()


def _reap_orphans() -> None:
    while True:
        time.sleep(1)
        for pid in children_by_parent()[os.getpid()]:
            with _starting, suppress(ChildProcessError):
                if pid not in _started or _started[pid].returncode is not None:
                    os.waitpid(pid, os.WNOHANG)
