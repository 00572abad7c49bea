"""Listening on this computer only, and opening the page."""

import socket
import tempfile
import webbrowser
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from secrets import token_urlsafe
from threading import Thread

import uvicorn
from starlette.routing import Mount, Router

from burstfuse.core.errors import BurstError
from burstfuse.studio.api import Studio, application
from burstfuse.studio.darkroom import warm_up
from burstfuse.studio.guard import Guard

LOOPBACK = "127.0.0.1"


class Server(uvicorn.Server):
    def __init__(self, studio: Studio, port: int = 0) -> None:
        """Port 0 is any that is free."""
        try:
            self.listener = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise BurstError(f"Port {port}: cannot be used ({error.strerror}). Give another, or none.") from error
        port, secret = self.listener.getsockname()[1], token_urlsafe(24)
        self.studio, self.address = studio, f"http://{LOOPBACK}:{port}/{secret}/"
        app = Guard(Router([Mount(f"/{secret}", application(studio))]), port, secret)
        super().__init__(uvicorn.Config(app, lifespan="off", ws="none", log_level="warning", proxy_headers=False))

    def listen(self) -> None:
        """Until Ctrl-C, or until `should_exit` is set."""
        with self.listener, suppress(KeyboardInterrupt):
            self.run([self.listener])
        self.should_exit = True
        self.studio.close()
        if self.studio.shoot:
            self.studio.shoot.wait()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.studio.close()  # or the requests under way would be waited for
        await super().shutdown(sockets)


def serve(folder: Path | None, store: Path, port: int, *, browser: bool, say: Callable[[str], None]) -> None:
    server = Server(Studio(store), port)
    if folder:
        server.studio.open(folder)
    say(f"The studio is at {server.address}")
    say("Keep this address to yourself. Ctrl-C stops the studio.")
    with tempfile.TemporaryDirectory(prefix="burstfuse-") as private, ThreadPoolExecutor(1) as background:
        background.submit(warm_up, lambda: server.should_exit)
        if browser:  # through a file, because other users can read a program's arguments
            door = Path(private, "studio.html")
            door.write_text(f'<meta http-equiv="refresh" content="0; url={server.address}">')
            Thread(target=webbrowser.open, args=(door.as_uri(),), daemon=True).start()
        server.listen()
