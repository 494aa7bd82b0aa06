"""The dashboard's access control. Every request passes here first, so no route can be left open by mistake."""

import secrets
from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response

from foundation.dashboard.language import build_locked_page

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_PUBLIC_FILES = ("/style.css", "/icon.svg")  # For the page that says how to get in.


class Authenticator:
    def __init__(self, port: int, language: str) -> None:
        self._locked_page = build_locked_page(language)
        self.host = f"127.0.0.1:{port}"
        self._cookie_name = f"foundation-{port}"
        self._cookie = secrets.token_urlsafe(32)
        # A browser sends a cookie to every port of 127.0.0.1, even an agent's dev server. Only our page has this key.
        self._key = secrets.token_urlsafe(32)
        self._token: str | None = None

    def make_address(self) -> str:
        """Return a new sign-in address. It works once, and ends any earlier one."""
        self._token = secrets.token_urlsafe(32)
        return f"http://{self.host}/?token={self._token}"

    async def handle_request(self, request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        """Pass an authorised request on, answer any other here, and add the security headers."""
        response = self._intercept(request) or await call_next(request)
        response.headers.update(HEADERS)
        return response

    def _intercept(self, request: Request) -> Response | None:
        """Answer a refused request, a sign-in or a health check. Return None to let the request through."""
        is_read, path = request.method in ("GET", "HEAD"), request.scope["path"]
        if request.headers.get("host") != self.host:
            return PlainTextResponse(f"This page is at {self.host} alone.\n", 403)
        if request.headers.get("origin") not in (f"http://{self.host}", *([None] if is_read else [])):
            return PlainTextResponse("That request came from another page.\n", 403)
        if is_read and path == "/health":
            return PlainTextResponse("ok\n")
        if is_read and path in _PUBLIC_FILES:
            return None
        if request.method == "GET" and path == "/" and _matches_secret(request.query_params.get("token"), self._token):
            self._token = None
            welcome = RedirectResponse(f"/#key={self._key}", 303)
            welcome.set_cookie(self._cookie_name, self._cookie, httponly=True, samesite="strict")
            return welcome
        has_key = not path.startswith("/api/") or _matches_secret(request.headers.get("x-foundation-key"), self._key)
        has_cookie = _matches_secret(request.cookies.get(self._cookie_name), self._cookie)
        return None if has_key and has_cookie else HTMLResponse(self._locked_page, 401)


def _matches_secret(given: str | None, secret: str | None) -> bool:
    return bool(given and secret and secrets.compare_digest(given.encode("utf-8", "replace"), secret.encode()))
