"""The temporary server's own process: Prefect's ephemeral app, started as quickly as it can be."""

import gc
import os
import sys
import threading


def main(port: int) -> None:
    os.umask(0o077)
    os.environ |= {"PREFECT_UI_ENABLED": "0", "PREFECT_API_BLOCKS_REGISTER_ON_START": "false"}
    gc.disable()  # Starting makes millions of objects that all live on, and this process is short-lived.
    import uvicorn
    from prefect.server.api.server import create_app

    server = uvicorn.Server(
        uvicorn.Config(create_app(ephemeral=True), "127.0.0.1", port, log_level="error", lifespan="on")
    )

    def stop_with_parent() -> None:
        sys.stdin.buffer.read()
        server.should_exit = True

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run()
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]))
