"""Running jobs on a Dask cluster, whose workers need no shared file system."""

import contextlib
import logging
import pickle
import secrets
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

from ..core.errors import CheckError, InputError, MissingToolError, OutOfMemoryError
from ..tools.workers import JobResults, WorkerPool

_log = logging.getLogger(__name__)


def _run_in_subprocess(work: bytes, job: Any) -> Any:
    """Run a job in a separate process, so that the Dask worker survives if the job is killed."""
    with WorkerPool(work, 1) as workers:
        return next(workers.run([job]))[1]


class Cluster:
    """The interface of `WorkerPool`, on the Dask scheduler at `address`."""

    def __init__(self, work: Callable[[Any], Any], address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise MissingToolError(
                '--scheduler needs Dask; run `pip install ".[cluster]"` in a clone of hdcgen'
            ) from None
        self._dask, self._address, self._work = distributed, address, pickle.dumps(work)
        self._work_future: Any = None
        try:
            self._client: Any = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at {address}: {error}; check the address"
            ) from None
        if not self._client.nthreads():
            _log.warning("The scheduler at %s has no workers yet; waiting for some", address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()  # also cancels this client's jobs and releases its data

    def _submit(self, function: Callable[..., Any], *arguments: Any, priority: int = 0) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            key = f"hdcgen{function.__name__}-{secrets.token_hex(16)}"
            return self._client.submit(function, *arguments, key=key, priority=priority)

    def run(self, jobs: Sequence[Any]) -> JobResults:
        """Run `jobs`. Dask reassigns the jobs of a worker that is lost."""
        try:
            # As a task, which the scheduler keeps: scattered data would be lost with its worker.
            if jobs and self._work_future is None:
                self._work_future = self._submit(bytes, self._work)
            futures = {
                self._submit(_run_in_subprocess, self._work_future, job, priority=-number): number
                for number, job in enumerate(jobs)
            }
            for future in self._dask.as_completed(list(futures), loop=self._client.loop):
                outcome = OutOfMemoryError(
                    f"each worker that took it died, so it probably {OutOfMemoryError.MARKER}; "
                    "try a smaller design"
                )
                with contextlib.suppress(self._dask.KilledWorker):
                    outcome = future.result()
                yield futures[future], outcome
        except Exception as error:  # a job's errors come as results, so the cluster raised this
            raise CheckError(
                f"the cluster at {self._address} failed: {type(error).__name__}: {error}; check "
                "that it runs, with hdcgen on every machine, and repeat the command to resume"
            ) from None
