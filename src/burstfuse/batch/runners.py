"""Running a batch's jobs, on this machine or on a Dask cluster. Both yield one record a burst, as each ends."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from burstfuse.batch.jobs import Job, Record
from burstfuse.core.errors import BurstError
from burstfuse.core.extras import require
from burstfuse.core.parallel import Progress, Workers
from burstfuse.fusion.burst import Burst


def run_here(jobs: Sequence[Job], progress: Progress | None = None) -> Iterator[Record]:
    """While one burst is merged, the next is read and the last is written."""

    def start_reading(job: Job) -> tuple[Workers, Future[Burst | frozenset[int]]]:
        workers = Workers(job.settings.options.threads)
        return workers, reader.submit(job.read, workers)

    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        upcoming = [start_reading(job) for job in jobs[:1]]
        writing: list[Future[Record]] = []
        for index, job in enumerate(jobs):
            workers, reading = upcoming.pop()
            upcoming = [start_reading(following) for following in jobs[index + 1 : index + 2]]
            workers.progress = progress
            for ending in job.merge(reading.result, workers):
                yield from (future.result() for future in writing)
                writing = [writer.submit(ending)]
        yield from (future.result() for future in writing)


def run_on_cluster(jobs: Sequence[Job], scheduler: str) -> Iterator[Record]:
    """The workers must see the files under the same paths. A job whose worker dies is run again on another."""
    require("cluster", "--scheduler")
    from distributed import Client, as_completed

    try:
        client = Client(scheduler, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BurstError(f"{scheduler}: no Dask scheduler answers ({error}). Check the address.") from error
    with client:
        futures = {client.submit(Job.run, job, pure=False): job for job in jobs}
        for future in as_completed(list(futures), loop=client.loop):
            try:
                records = future.result()
            except Exception as error:
                records = [futures[future].failure(error)]
            # Forgotten at once: Dask would otherwise redo a finished job when the worker that holds its record dies.
            future.release()
            yield from records
