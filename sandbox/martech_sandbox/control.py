"""The `/_sandbox` routes, by which programs in any language steer a service."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from aiohttp import web

if TYPE_CHECKING:
    from martech_sandbox.service import HttpService


def control_route(method: str, path: str, action: Callable[..., Any]) -> web.RouteDef:
    """A route that passes its path, query and JSON body to `action` as keywords."""

    async def handle(request: web.Request) -> web.Response:
        try:
            body = await request.json() if request.can_read_body else {}
            result = action(**request.match_info, **request.query, **body)
        except (TypeError, ValueError, KeyError) as error:
            return web.json_response({"error": str(error)}, status=400)
        return web.json_response({} if result is None else result)

    return web.route(method, f"/_sandbox/{path}", handle)


def control_routes(service: "HttpService") -> list[web.RouteDef]:
    def calls() -> dict[str, Any]:
        return {
            "total": service.calls.count(),
            "by_name": dict(service.calls.counts),
            "most_in_flight": service.calls.most_in_flight,
        }

    def add_fault(**fault: Any) -> None:
        service.faults.add(**fault)

    def switch(**positions: Any) -> dict[str, Any]:
        service.switches = dataclasses.replace(service.switches, **positions)
        return dataclasses.asdict(service.switches)

    def set_latency(seconds: float) -> None:
        service.latency = float(seconds)

    def advance(**amount: float) -> dict[str, str]:
        service.clock.advance(**amount)
        return {"now": service.clock.now().isoformat()}

    return [
        control_route("GET", "calls", calls),
        control_route("DELETE", "calls", service.calls.reset),
        control_route("POST", "faults", add_fault),
        control_route("DELETE", "faults", service.faults.clear),
        control_route("GET", "switches", switch),
        control_route("POST", "switches", switch),
        control_route("POST", "latency", set_latency),
        control_route("POST", "clock", advance),
    ]
