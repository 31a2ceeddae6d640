"""Puts the application together."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response

from redis_store import AsyncInbox, InvalidInputError
from redis_store.http import api, metrics, problems
from redis_store.http.access import Authenticate, unauthenticated
from redis_store.http.bodies import PRIVATE

_PAGE_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
    **{f"/{name}.js": (f"{name}.js", "text/javascript") for name in ("page", "card", "client")},
}
_PAGE_HEADERS = PRIVATE | {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Referrer-Policy": "no-referrer",
}


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Without FastAPI's 422, which this API reports as 400, and with its authentication."""
        document = super().openapi()
        components = document["components"]
        components["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
        for unused in ("HTTPValidationError", "ValidationError"):
            components["schemas"].pop(unused, None)
        for path in document["paths"].values():
            for operation in path.values():
                operation["responses"].pop("422", None)
                if "401" in operation["responses"]:
                    operation["security"] = [{"bearer": []}]
        return document


def create_app(
    inbox: AsyncInbox,
    *,
    authenticate: Authenticate,
    authorize_metrics: Callable[[Request], Awaitable[object]] | None = None,
) -> FastAPI:
    """The API and the page, to serve or to mount under any prefix.

    The tenant comes from `authenticate` alone. Metrics cover all tenants, so they exist only with
    `authorize_metrics`, and for the requests for which it returns something true.
    """
    if not isinstance(inbox, AsyncInbox):
        raise InvalidInputError("inbox: must be an AsyncInbox")
    if not callable(authenticate):
        raise InvalidInputError("authenticate: must be an async function of the request")
    # FastAPI's documentation pages load their scripts from elsewhere.
    app = _App(title="redis-store", version=version("redis-store"), docs_url=None, redoc_url=None)
    problems.install(app)
    app.include_router(api.routes(inbox, authenticate))

    @app.get("/health", responses=problems.documented(503))
    async def check_health() -> dict[str, str]:
        """Whether Redis answers. Open to anyone."""
        await inbox.for_tenant("health").count()
        return {"status": "ok"}

    if authorize_metrics:

        @app.get(
            "/metrics",
            response_class=Response,
            responses={200: {"content": {"text/plain": {}}}, **problems.documented(401, 503)},
        )
        async def get_metrics(request: Request) -> Response:
            """The namespace's counts, for Prometheus."""
            if not await authorize_metrics(request):
                raise unauthenticated()
            return Response(
                metrics.render(await inbox.store.stats()), 200, PRIVATE, metrics.MEDIA_TYPE
            )

    for path, (name, media_type) in _PAGE_FILES.items():
        app.add_route(path, _page_file(name, media_type), include_in_schema=False)
    return app


def _page_file(name: str, media_type: str) -> Callable[[Request], Awaitable[Response]]:
    content = (files("redis_store.http") / "page" / name).read_bytes()

    async def serve(_: Request) -> Response:
        return Response(content, 200, _PAGE_HEADERS, media_type)

    return serve
