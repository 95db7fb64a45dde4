"""The storage service of providers/example, with each way of paging that the kit knows."""

from typing import Any

from fakes.server import FakeServer, Request, Response, api_error

DRIVER = "disk.example.com"


class RestStorage(FakeServer):
    """A page has `next_cursor`, `links.next`, `pages` and `total`, and takes `cursor` or `page`.

    `/v1/zones/ZONE/volumes` lists one zone's volumes.
    """

    def __init__(self) -> None:
        super().__init__()
        self.token = "hush-example-token"
        self.token_header = ("Authorization", "Bearer ")
        self.volumes: dict[str, dict[str, Any]] = {}
        self.max_page = 100  # whatever is asked for
        self.link_origin = self.url

    def environment(self) -> dict[str, str]:
        return {"EXAMPLE_ENDPOINT": f"{self.url}/v1/", "EXAMPLE_TOKEN": self.token}

    def add_volume(self, zone: str | None = "east-a", **fields: Any) -> str:
        handle = f"vol-{len(self.volumes) + 1}"
        usual = {"id": handle, "zone": zone, "region": "east", "size_gib": 1, "status": "available"}
        self.volumes[handle] = usual | fields
        return handle

    def handle(self, request: Request) -> Response:
        name, prefix = self.token_header
        if request.headers[name] != prefix + self.token:
            return api_error(401, "unauthorized", f"Unknown: {request.headers[name]}")
        match request.path.split("/")[1:]:
            case ["v1", "volumes"]:
                return self._list(request, list(self.volumes.values()))
            case ["v1", "zones", zone, "volumes"]:
                there = [each for each in self.volumes.values() if each["zone"] == zone]
                return self._list(request, there)
            case ["v1", "volumes", handle] if handle in self.volumes:
                return Response(200, {"volume": self.volumes[handle]})
            case ["v1", "volumes", _]:
                return api_error(404, "not_found", "There is no such volume.")
        return api_error(404, "no_route", "There is no such path.")

    def _list(self, request: Request, volumes: list[dict[str, Any]]) -> Response:
        query = request.query
        size = min(int(query["limit"]), self.max_page)
        page = int(query.get("page") or query.get("cursor", "=1").rpartition("=")[2])
        pages = max(1, -(-len(volumes) // size))
        link = f"{self.link_origin}{request.path}?page={page + 1}&limit={size}"
        body = {
            "volumes": volumes[(page - 1) * size : page * size],
            "next_cursor": f"a+b/c ={page + 1}" if page < pages else None,
            "links": {"next": link} if page < pages else {},
            "pages": pages,
            "total": len(volumes),
        }
        return Response(200, body)
