"""Start the server's pending runs, each in a process of its own, and deliver alerts and reap meanwhile."""

import logging
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from threading import Event, Thread

from sqlalchemy import select

from darpan.alerts.delivery import deliver
from darpan.app import App
from darpan.runs import reaper, results, workers
from darpan.store.base import now
from darpan.store.runs import ACTIVE, Launcher, RunResult, Status

log = logging.getLogger("darpan")


@contextmanager
def dispatching(app: App) -> Iterator[None]:
    launched, stopping, started = _Workers(app), Event(), now()
    reaper.restart_waiting(app)

    def alert() -> None:
        results.sweep(app, now() - timedelta(minutes=1))
        deliver(app, seconds=2)

    def reap() -> None:
        reaper.fail_abandoned(app, started)
        reaper.reap(app)

    def repeat(work: Callable[[], object], seconds: float, first: float | None = None) -> None:
        pause = first or seconds
        while not stopping.wait(pause):
            pause = seconds
            try:
                work()
            except Exception as error:
                log.error("Launching, alerting or reaping failed, and will be tried again: %r", error)
                stopping.wait(5)

    threads = [Thread(target=repeat, args=each, daemon=True) for each in ((launched.tend, 0.1), (alert, 0.5))]
    # A run that Dagster launched just before this process started gets time to show that it is alive.
    reaping = [
        Thread(target=repeat, args=each, daemon=True) for each in ((lambda: reaper.recover(app), 3), (reap, 600, 40))
    ]
    for thread in (*threads, *reaping):
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()
        launched.stop()


class _Workers:
    def __init__(self, app: App) -> None:
        self._app = app
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._spare: subprocess.Popen[bytes] | None = None

    def tend(self) -> None:
        with self._app.db.read() as session:
            unstarted = (
                (RunResult.status == Status.PENDING)
                & RunResult.stage.is_(None)
                & (RunResult.launcher == Launcher.SERVER)
            )
            mine = select(RunResult).where(unstarted | RunResult.id.in_(self._running)).order_by(RunResult.created_at)
            rows = session.scalars(mine).all()
        running = [row for row in rows if row.id in self._running]
        for result in running:
            self._watch(result)
        # The tenant with the fewest runs going is next, so that one tenant's backlog starves nobody.
        busy, waiting = Counter(row.tenant for row in running), [row for row in rows if row not in running]
        if waiting and len(self._running) < self._app.settings.concurrent_runs:
            self._start(min(waiting, key=lambda row: busy[row.tenant]).id)
        elif not self._running and not self._spare:
            self._spare = _spawn()

    def stop(self) -> None:
        for worker in self._running.values():
            worker.send_signal(signal.SIGINT)
        for result_id, worker in list(self._running.items()):
            with suppress(subprocess.TimeoutExpired):
                worker.wait(workers.GRACE.seconds)
            worker.kill()
            self._ended(result_id, "The run was interrupted, as by a shutdown.")
        if self._spare:
            self._spare.kill()
            self._spare.wait()

    def _start(self, result_id: str) -> None:
        with self._app.db.write() as session:  # another server may share the store
            result = session.get_one(RunResult, result_id)
            if result.stage or result.status not in ACTIVE:
                return
            result.stage, result.updated_at = "starting", now()
            result.worker = workers.this_process()
        worker = self._spare if self._spare and self._spare.poll() is None else _spawn()
        self._running[result_id], self._spare = worker, None
        assert worker.stdin
        with suppress(BrokenPipeError), worker.stdin:
            worker.stdin.write(f"{result_id}\n".encode())

    def _watch(self, result: RunResult) -> None:
        worker = self._running[result.id]
        if (code := worker.poll()) is not None:
            self._ended(result.id, f"The run's process died with code {code}; it may have run out of memory.")
        elif result.status in (Status.CANCELLED, Status.FAILED) and result.updated_at < now() - workers.GRACE:
            worker.kill()

    def _ended(self, result_id: str, message: str) -> None:
        results.finish(self._app, result_id, Status.FAILED, message)
        if self._running.pop(result_id).wait():  # it would hold a place in Dagster's queue until it is reaped
            from darpan_dagster.launching import dagster_runs  # Dagster is slow to import

            with self._app.db.read() as session:
                result = session.get_one(RunResult, result_id)
            dagster_runs.end_runs(self._app, dagster_runs.runs_for(self._app, [result]), message)


def _spawn() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", "darpan_dagster.launching.execute"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)
