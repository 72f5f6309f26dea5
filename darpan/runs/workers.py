"""Name the process that works on a run, and tell later whether it is still there."""

import os
import socket
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import psutil

from darpan.store.base import now
from darpan.store.runs import Batch

HEARTBEAT = timedelta(seconds=2)
GRACE = timedelta(seconds=15)  # for a run that was ended to stop by itself
_SILENCE = timedelta(seconds=40)


def name_of(number: int) -> str:
    """A process's machine, ID and start. IDs alone come round again, above all after a restart."""
    return f"{_machine()} {number} {_started(psutil.Process(number))}"


def this_process() -> str:
    return name_of(os.getpid())


def find(worker: str) -> psutil.Process | None:
    """A worker's process, if that is on this machine and still runs."""
    if worker.split(" ")[0] != _machine():
        return None
    _, number, started = worker.split(" ")
    process = running(int(number))
    with suppress(psutil.Error):
        return process if process and abs(_started(process) - int(started)) < 2 else None
    return None


def is_dead(worker: str, last_seen: datetime) -> bool:
    """A process on another machine can only be judged by its silence."""
    return not find(worker) if worker.split(" ")[0] == _machine() else now() - last_seen > _SILENCE


def running(number: int) -> psutil.Process | None:
    with suppress(psutil.Error):
        if (process := psutil.Process(number)).status() != psutil.STATUS_ZOMBIE:
            return process
    return None


def _started(process: psutil.Process) -> int:
    """In seconds since the machine started, which setting its clock does not change."""
    return round(process.create_time() - psutil.boot_time())


@cache
def _machine() -> str:
    """Processes that agree in this can see each other. A host's name alone is shared by containers and restarts."""
    boot, namespace = Path("/proc/sys/kernel/random/boot_id"), Path("/proc/self/ns/pid")
    linux = (boot.read_text().strip(), namespace.readlink()) if boot.exists() else ()
    return "/".join(map(str, (socket.gethostname(), os.getuid(), *linux)))


def holder_of(batch: Batch) -> tuple[str, str]:
    """The Dagster run that has claimed a batch, and its worker."""
    run_id, _, worker = (batch.claimed_by or "").partition(" ")
    return run_id, worker


def is_held(batch: Batch) -> bool:
    return bool(batch.claimed_by and batch.claimed_at and not is_dead(holder_of(batch)[1], batch.claimed_at))
