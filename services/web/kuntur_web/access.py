"""Who may look: whoever has the token, or the cookie that it is exchanged for."""

import hmac
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

STATIC = Path(__file__).with_name("static")
_FOR_ANYONE = ("/static/style.css", "/static/kuntur.svg")
"""The sign-in page needs them."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Gate:
    def __init__(self, token: str) -> None:
        self._token = token
        digest = hmac.new(token.encode(), b"cookie", "sha256").hexdigest()
        # Cookies know no ports, so the pools of one machine need a name each.
        self._cookie, self._pass = f"kuntur-{digest[:8]}", digest[8:]
        self._page = (STATIC / "sign-in.html").read_text()

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path == "/" and request.method == "POST":
            is_form = request.content_type == "application/x-www-form-urlencoded"
            return self._sign_in(request, await _typed_token(request) if is_form else "")
        if request.path == "/" and "token" in request.query:
            return self._sign_in(request, request.query["token"])
        if request.path in _FOR_ANYONE or _same(request.cookies.get(self._cookie, ""), self._pass):
            return await handler(request)
        if request.path == "/":
            return self._ask()
        return web.json_response({"error": "sign in with the token"}, status=401)

    def _sign_in(self, request: web.Request, token: str) -> web.Response:
        if not _same(token.strip(), self._token):
            return self._ask(was_wrong=True)
        onward = web.Response(status=303, headers={"Location": "./"})
        is_secure = request.secure or request.headers.get("X-Forwarded-Proto") == "https"
        # With Strict, a link from another site would lead to the sign-in page every time.
        onward.set_cookie(self._cookie, self._pass, httponly=True, samesite="Lax", secure=is_secure)
        return onward

    def _ask(self, *, was_wrong: bool = False) -> web.Response:
        page = self._page.replace(" hidden>", ">") if was_wrong else self._page
        return web.Response(status=401, text=page, content_type="text/html")


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    is_static = request.path.startswith("/static/")
    response.headers["Cache-Control"] = "no-cache" if is_static else "no-store"


async def _typed_token(request: web.Request) -> str:
    try:
        return str((await request.post()).get("token", ""))
    except (ValueError, LookupError):  # of its charset
        return ""


def _same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())
