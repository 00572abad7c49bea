"""Keeping out other web pages, and other users of this computer."""

from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

REFUSAL = "Open the address that `burstfuse studio` printed. It is a new one at every start."
POLICY = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """The secret is the first part of every path. A cookie would also go to other programs' ports on this host."""

    def __init__(self, app: ASGIApp, port: int, secret: str) -> None:
        self.app, self.secret = app, secret.encode()
        self.hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in POLICY.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await (self.app if self._admits(scope) else PlainTextResponse(REFUSAL, 403))(scope, receive, send_with_policy)

    def _admits(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        host, given = headers.get("host"), scope["raw_path"][1:].partition(b"/")[0]
        own = f"http://{host}"
        return compare_digest(given, self.secret) and host in self.hosts and headers.get("origin", own) == own
