"""A pool of worker processes that run independent jobs, by default one process per CPU.

`concurrent.futures` and loky are not used. In both, the death of one worker fails every pending
job, and a busy worker keeps running after its parent is killed.
"""

import contextlib
import itertools
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Generic, Self, TypeVar

from ..core.errors import CheckError, HdcgenError, OutOfMemoryError
from .memory import convert_memory_error
from .process import get_cpu_count

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

JobResults = Iterator[tuple[int, _Result | HdcgenError]]
"""The index of each job, in order of completion, with its result or its error."""

_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)
_SHUTDOWN_TIMEOUT_SECONDS = 5  # for a worker to terminate the tool that it is running


def _terminate_on_parent_exit() -> None:
    os.read(0, 1)  # returns at end of file: the parent closed the pipe, or was killed
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _run_job(function: Callable[[_Job], _Result], job: _Job) -> _Result | HdcgenError:
    """Return the result of `function(job)`, or its exception converted to an `HdcgenError`."""
    try:
        return function(job)
    except HdcgenError as error:
        return error
    except Exception as error:  # such as a full disk
        if memory_error := convert_memory_error("a worker process", error):
            return memory_error
        frame = traceback.extract_tb(error.__traceback__)[-1]
        location = f"{Path(frame.filename).name} line {frame.lineno}"
        return CheckError(f"{type(error).__name__} at {location}: {error}")


def serve_jobs() -> None:
    """Run a worker's main loop. `sys.argv` holds its connection's descriptor and its CPU IDs."""
    descriptor, *cpu_ids = map(int, sys.argv[1:])
    if cpu_ids:
        os.sched_setaffinity(0, cpu_ids)
    # Raising SystemExit unwinds the stack, which kills the tool that is running.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    threading.Thread(target=_terminate_on_parent_exit, daemon=True).start()
    connection = Connection(descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        function = connection.recv()
        while True:
            connection.send(_run_job(function, connection.recv()))


class _Worker:
    """The parent's handle on one worker process."""

    def __init__(self, cpu_ids: Sequence[int]) -> None:
        self.connection, child_connection = multiprocessing.Pipe()
        # The search path is not passed in PYTHONPATH, which tools written in Python would inherit.
        search_path = [str(directory) for directory in sys.path]
        program = (
            f"import sys; sys.path[:] = {search_path!a}; import {__name__} as m; m.serve_jobs()"
        )
        with child_connection:
            self.process = subprocess.Popen(
                [sys.executable, "-c", program, *map(str, (child_connection.fileno(), *cpu_ids))],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                env=os.environ | _SINGLE_THREAD_ENVIRONMENT,
                pass_fds=[child_connection.fileno()],
                start_new_session=True,
            )

    def send_message(self, message: bytes) -> None:
        # A dead worker is detected when its result is read.
        with contextlib.suppress(ConnectionError):
            self.connection.send_bytes(message)

    def request_shutdown(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    def terminate(self) -> int:
        """Shut the worker down, killing it after a timeout, and return its exit status."""
        self.request_shutdown()
        try:
            self.process.wait(_SHUTDOWN_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
        self.connection.close()
        return self.process.wait()


class WorkerPool(Generic[_Job, _Result]):
    """A pool of worker processes that apply one function to jobs. Use it in a `with` block.

    A job whose process dies is retried once with no other job running, because the cause may have
    been a temporary lack of memory.

    Args:
        function: The function, or its pickled bytes. It is sent to each worker once.
        worker_count: The maximum number of processes. The default is the number of CPUs.
        pinned: Whether to restrict each worker to a disjoint subset of the CPUs. Its tools then
            start no more threads than that, but it cannot migrate away from a busy CPU.
    """

    def __init__(
        self,
        function: Callable[[_Job], _Result] | bytes,
        worker_count: int | None = None,
        *,
        pinned: bool = False,
    ) -> None:
        pinned = pinned and hasattr(os, "sched_getaffinity")
        self._cpu_ids = sorted(os.sched_getaffinity(0)) if pinned else []
        self._pickled_function = function if isinstance(function, bytes) else pickle.dumps(function)
        self._worker_count = worker_count or get_cpu_count()
        self._workers: dict[int, _Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers.values():
            worker.request_shutdown()
        while self._workers:
            self._workers.popitem()[1].terminate()

    def _start_workers(self, slots: Iterable[int]) -> None:
        new_slots = [slot for slot in slots if slot not in self._workers]
        for slot in new_slots:
            self._workers[slot] = _Worker(self._cpu_ids[slot :: self._worker_count])
        for slot in new_slots:  # a second loop, because sending blocks until the worker starts
            self._workers[slot].send_message(self._pickled_function)

    def _dispatch_jobs(
        self, jobs: Sequence[_Job], pending_indices: deque[int], worker_count: int
    ) -> Iterator[tuple[int, _Result | HdcgenError | ChildProcessError]]:
        """Run the jobs at `pending_indices`. One whose process dies yields `ChildProcessError`."""
        free_slots, running_jobs = deque(range(worker_count)), {}
        while pending_indices or running_jobs:
            self._start_workers(itertools.islice(free_slots, len(pending_indices)))
            while pending_indices and free_slots:
                slot, job_index = free_slots.popleft(), pending_indices.popleft()
                self._workers[slot].send_message(pickle.dumps(jobs[job_index]))
                running_jobs[self._workers[slot].connection] = slot, job_index
            for connection in wait(list(running_jobs)):
                slot, job_index = running_jobs.pop(connection)
                free_slots.append(slot)
                try:
                    result = self._workers[slot].connection.recv()
                except (EOFError, OSError):
                    status = self._workers.pop(slot).terminate()
                    cause = signal.Signals(-status).name if status < 0 else f"status {status}"
                    result = ChildProcessError(cause)
                yield job_index, result

    def run(self, jobs: Sequence[_Job]) -> JobResults[_Result]:
        """Start `jobs` in order, and yield the index and result of each as it completes."""
        retry_indices: deque[int] = deque()
        all_indices = deque(range(len(jobs)))
        for job_index, result in self._dispatch_jobs(jobs, all_indices, self._worker_count):
            if isinstance(result, ChildProcessError):
                retry_indices.append(job_index)
            else:
                yield job_index, result
        for job_index, result in self._dispatch_jobs(jobs, retry_indices, 1):
            if isinstance(result, ChildProcessError):
                cause = f"its process died twice, last with {result}"
                result = OutOfMemoryError(
                    f"{cause}, so it probably {OutOfMemoryError.MARKER}; try a smaller design"
                )
            yield job_index, result
