"""Running jobs in parallel, stopping at the first failure."""

import logging
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from ..core.errors import HdcgenError
from ..core.progress import track_progress
from ..tools.workers import WorkerPool

_Job = TypeVar("_Job", bound=Hashable)
_Result = TypeVar("_Result")

_log = logging.getLogger(__name__)


def run_jobs(
    function: Callable[[_Job], _Result], jobs: Iterable[_Job], description: str
) -> dict[_Job, _Result]:
    """Apply `function` to each distinct job, on all CPUs.

    Args:
        function: A picklable function of one job.
        jobs: The jobs, which may contain duplicates.
        description: The label of the progress bar.

    Returns:
        The result of each distinct job, in the order of `jobs`.

    Raises:
        HdcgenError: A job failed. The message names it, and the other jobs are terminated.
    """
    distinct_jobs, results = list(dict.fromkeys(jobs)), {}
    with WorkerPool(function, pinned=True) as workers:
        for job_index, result in track_progress(
            workers.run(distinct_jobs), description, len(distinct_jobs)
        ):
            job = distinct_jobs[job_index]
            if isinstance(result, HdcgenError):
                raise type(result)(f"{job}: {result}")
            results[job] = result
            _log.debug("%d of %d done: %s", len(results), len(distinct_jobs), job)
    return {job: results[job] for job in distinct_jobs}
