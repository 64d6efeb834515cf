"""Running the flow from the command line, with nothing for the user to set up. Importing this loads no Prefect."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from threadkeep.archive.errors import UnreadableError
from threadkeep.archive.pipeline import passes
from threadkeep.archive.pipeline.stages import STAGES
from threadkeep.flows.server import temporary_server
from threadkeep.schemas.results import Summary


def ingest(root: Path, paths: Sequence[Path], observer: passes.Observer | None = None) -> Summary:
    with passes.begin(root, "ingest", paths, observer) as current:
        if current.has_work:
            with temporary_server(root) as server:
                if not current.lanes.in_process:  # While the server starts, the bytes are already made safe.
                    current.run(stages=STAGES[:1], until=server.is_ready)
                from threadkeep.flows.ingest import BEGUN, ingest

                with server.connected(), suppress(UnreadableError):  # The summary lists the files that failed.
                    token = BEGUN.set(current)
                    try:
                        ingest([str(path.absolute()) for path in paths], str(root))
                    finally:
                        BEGUN.reset(token)
        return current.summary()
