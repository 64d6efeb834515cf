"""Parsing on a Dask cluster.

The task stays here and spans the remote batch, so workers need no Prefect server.
"""

import logging
import time
from concurrent.futures import BrokenExecutor, CancelledError
from pathlib import Path
from typing import Any
from uuid import uuid4

from ..archive import workers
from ..archive.errors import ThreadkeepError
from ..archive.parse.cursors import Parsed, ParseJob
from ..archive.pipeline import remote

CONNECT_SECONDS = 5
NO_WORKER_SECONDS = 60
_ADVICE = "`threadkeep sync` parses on this machine."


class DaskCluster:
    def __init__(self, address: str) -> None:
        try:
            from prefect_dask.client import PrefectDaskClient
        except ImportError:
            raise ThreadkeepError("dask_scheduler is set, and needs: pip install 'threadkeep[dask]'") from None
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)  # What matters is raised as well.
        try:
            connect: Any = PrefectDaskClient
            self._client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ThreadkeepError(f"No Dask scheduler answers at {address}: {error}. {_ADVICE}") from None
        self._address = address
        self._closed = False
        self.width = max(self._threads(), 1)

    def _threads(self) -> int:
        return int(sum(self._client.nthreads().values()))

    def parse(self, root: Path, job: ParseJob) -> Parsed:
        """Parse one batch. Dask itself gives a lost worker's batch to another."""
        from distributed import KilledWorker

        future = self._client.submit(workers.outcome_of, remote.portable(root, job), key=f"parse-{uuid4()}")
        staffed_at = time.monotonic()
        while not self._closed:
            try:
                outcome: workers.Outcome = future.result(timeout=2)
            except TimeoutError:
                if self._threads():
                    staffed_at = time.monotonic()
                elif time.monotonic() - staffed_at > NO_WORKER_SECONDS:
                    raise ThreadkeepError(f"The Dask cluster at {self._address} has no workers. {_ADVICE}") from None
            except (KilledWorker, CancelledError) as error:
                if not self._closed:
                    raise BrokenExecutor(f"The Dask cluster lost a batch ({type(error).__name__}).") from None
            else:
                parsed: Parsed = outcome.result()
                return parsed
        raise CancelledError

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._client.close()
