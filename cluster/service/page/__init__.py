"""How does the search page reach the browser? As three files, which may load nothing else."""

from importlib.resources import files

from fastapi import APIRouter, Response

PAGE_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def page_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def add(path: str, content: bytes, kind: str) -> None:
        @router.get(path)
        async def page_file() -> Response:
            return Response(content, headers=_HEADERS, media_type=kind)

    for path, (name, kind) in PAGE_FILES.items():
        add(path, files(__name__).joinpath(name).read_bytes(), kind)
    return router
