"""The service: its parts, the envelope around every call, and its faults."""

import inspect
import json
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from aiohttp import web

from martech_sandbox.clock import Clock
from martech_sandbox.control import control_route
from martech_sandbox.marketo import access, activity_api, bulk_api, lead_api
from martech_sandbox.marketo.activities import Activities
from martech_sandbox.marketo.assets import Assets
from martech_sandbox.marketo.audiences import Lists, Programs
from martech_sandbox.marketo.exports import Exports, Mishap
from martech_sandbox.marketo.leads import Leads
from martech_sandbox.marketo.objects import Objects
from martech_sandbox.marketo.settings import Limits, Switches
from martech_sandbox.marketo.times import Moment, seconds
from martech_sandbox.marketo.wire import ApiError, Endpoint, Json, Query, to_json
from martech_sandbox.service import Handler, HttpService

Answer = Callable[[web.Request], Awaitable[web.Response]]

_JSON = "application/json"
_ENDPOINTS = [*access.api, *lead_api.api, *activity_api.api, *bulk_api.api]
_FORM = "application/x-www-form-urlencoded"
_MOST_URI_BYTES = 8 * 1024
_MOST_BODY_BYTES = 2**20


class Marketo(HttpService):
    """An instance with the standard fields and activity types, and no data."""

    switches: Switches

    def __init__(self, clock: Clock, seed: int = 0) -> None:
        super().__init__(clock, seed)
        self.seed = seed
        self.client_id = "sandbox-client"
        self.client_secret = "sandbox-secret"
        self.switches = Switches()
        self.limits = Limits()
        #: Permissions that the API user lacks, such as "Read-Only Activity".
        self.denied: set[str] = set()
        #: Any of "custom_objects", "crm_objects" and "named_accounts".
        self.features_off: set[str] = set()
        self.identity = access.Identity(self)
        self.meter = access.Meter(self)
        self.leads = Leads(self)
        self.activities = Activities(self)
        self.assets = Assets(self)
        self.lists = Lists(self)
        self.programs = Programs(self)
        self.objects = Objects(self)
        self.exports = Exports(self)

    def now(self) -> float:
        return self.clock.now().timestamp()

    def routes(self) -> list[web.RouteDef]:
        def route(path: str, name: str, answer: Answer) -> web.RouteDef:
            async def handle(request: web.Request) -> web.StreamResponse:
                return await self.serve(request, name, partial(answer, request))

            return web.route("*", path, handle)

        return [
            *self._control_routes(),
            route("/identity/oauth/token", "token", self._token),
            *(route(e.path, e.name, partial(self._call, e)) for e in _ENDPOINTS),
            route("/{path:(?!_sandbox/).*}", "unknown", partial(self._call, None)),
        ]

    def _control_routes(self) -> list[web.RouteDef]:
        def edit_lead(lead_id: str, **values: Any) -> None:
            self.leads.edit(int(lead_id), **values)

        def set_limits(**limits: Any) -> Json:
            self.limits = replace(self.limits, **limits)
            return asdict(self.limits)

        return [
            control_route("POST", "leads", lambda **v: {"id": self.leads.add(**v)}),
            control_route("POST", "leads/{lead_id}", edit_lead),
            control_route(
                "DELETE",
                "leads/{lead_id}",
                lambda lead_id: self.leads.delete(int(lead_id)),
            ),
            control_route("POST", "limits", set_limits),
        ]

    async def _token(self, request: web.Request) -> web.Response:
        given = dict(request.query)
        if self.switches.credentials_in_body:
            given |= parse_qsl(await request.text())
        if given.get("grant_type") != "client_credentials":
            reason = {"error": "invalid_request", "error_description": "Bad grant type"}
            return _json(reason, status=400)
        credentials = given.get("client_id"), given.get("client_secret")
        if credentials != (self.client_id, self.client_secret):
            error = self.switches.bad_credentials_error
            reason = {"error": error, "error_description": "Bad client credentials"}
            return _json(reason, status=401)
        return _json(self.identity.grant())

    async def _call(
        self, endpoint: Endpoint | None, request: web.Request
    ) -> web.Response:
        if len(request.raw_path) > _MOST_URI_BYTES:
            return web.Response(status=414, text="Request-URI Too Large")
        if len(await request.read()) > _MOST_BODY_BYTES:
            return web.Response(status=413, text="Request Entity Too Large")
        try:
            answer = await self._answer(endpoint, request)
        except ApiError as error:
            return self._refusal(error)
        if isinstance(answer, web.Response):
            return answer
        if self.switches.empty_result_omitted and answer.get("result") == []:
            del answer["result"]
        response = _json({"requestId": self._request_id(), **answer, "success": True})
        large = (response.content_length or 0) >= 1024 and request.path.startswith(
            "/rest"
        )
        if large and "gzip" in request.headers.get("Accept-Encoding", ""):
            response.enable_compression(web.ContentCoding.gzip)
        return response

    async def _answer(
        self, endpoint: Endpoint | None, request: web.Request
    ) -> Json | web.Response:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        token = token if scheme.lower() == "bearer" else ""
        if self.switches.token_in_query:
            token = token or request.query.get("access_token", "")
        self.identity.check(token)
        query = await _read_query(request)
        disguised = request.method == "POST" and query.text("_method") == "GET"
        method = "GET" if disguised else request.method
        if endpoint and method != endpoint.method:
            raise ApiError(605, f"Request method '{method}' not supported")
        bulk = request.path.startswith("/bulk")
        self.meter.admit(counted=self.switches.bulk_calls_counted or not bulk)
        if endpoint is None:
            raise ApiError(610, "Requested resource not found")
        access.authorize(self, endpoint.permission)
        if endpoint.name.endswith(".create") and request.content_type != _JSON:
            raise ApiError(612, "Invalid Content Type")
        result = endpoint.action(self, query)
        answer: Json | web.Response = (
            await result if inspect.isawaitable(result) else result
        )
        return answer

    def _request_id(self) -> str:
        return f"{uuid.uuid4().hex[:4]}#{int(self.now() * 1000):x}"

    def _refusal(self, error: ApiError) -> web.Response:
        self.meter.today.errors[error.code] += 1
        errors = [{"code": error.code, "message": error.message}]
        envelope = {"requestId": self._request_id(), "success": False}
        return _json({**envelope, "warnings": [], "errors": errors})

    async def fault_error(
        self,
        request: web.Request,
        handler: Handler,
        code: int | str = 611,
        message: str = "System error",
        processed: bool = False,
    ) -> web.Response:
        """Answer with this error, inside HTTP 200."""
        if processed:
            await handler()
        return self._refusal(ApiError(code, message))

    async def fault_broken_json(
        self, request: web.Request, handler: Handler
    ) -> web.Response:
        """Do the work, and answer with half an envelope."""
        await handler()
        return web.Response(text='{"requestId":"0#0","result":[{', content_type=_JSON)

    async def fault_expired_token(
        self, request: web.Request, handler: Handler
    ) -> web.Response:
        """End the token's life just before this call."""
        self.identity.expire()
        return await handler()

    async def fault_dying_token(
        self, request: web.Request, handler: Handler
    ) -> web.Response:
        """Have identity give a token with `expires_in: 0`, which is dead on arrival."""
        response = await handler()
        grant = _payload(response)
        if "expires_in" not in grant:
            return response
        self.identity.expire()
        return _json({**grant, "expires_in": 0})

    async def fault_corrupt_file(
        self, request: web.Request, handler: Handler
    ) -> web.Response:
        """Change one byte of a download."""
        response = await handler()
        if response.content_type == "text/csv" and isinstance(response.body, bytes):
            body = bytearray(response.body or b"\0")
            body[len(body) // 2] ^= 1
            response.body = bytes(body)
        return response

    async def fault_job_fails(
        self,
        request: web.Request,
        handler: Handler,
        above_rows: int | None = None,
        covering: Moment | None = None,
    ) -> web.Response:
        """End the job as Failed; if asked, only if it is large or covers a moment."""
        mishap = Mishap("fails", above_rows, seconds(covering) if covering else None)
        return await self._afflict(request, handler, mishap)

    async def fault_job_hangs(
        self,
        request: web.Request,
        handler: Handler,
        above_rows: int | None = None,
        covering: Moment | None = None,
    ) -> web.Response:
        """Keep the job Processing until it is cancelled."""
        mishap = Mishap("hangs", above_rows, seconds(covering) if covering else None)
        return await self._afflict(request, handler, mishap)

    async def fault_job_forgotten(
        self, request: web.Request, handler: Handler
    ) -> web.Response:
        """Know nothing of the job once it has started."""
        return await self._afflict(request, handler, Mishap("forgotten"))

    async def fault_missing_file(
        self, request: web.Request, handler: Handler
    ) -> web.Response:
        """Complete the job, but have no file for it."""
        return await self._afflict(request, handler, Mishap("loses_file"))

    async def fault_wrong_count(
        self, request: web.Request, handler: Handler, by: int = 1
    ) -> web.Response:
        """Report a numberOfRecords that the file does not bear out."""
        return await self._afflict(request, handler, Mishap(extra_records=by))

    async def fault_file_content(
        self, request: web.Request, handler: Handler, content: str | bytes, records: int
    ) -> web.Response:
        """Make this the job's file, with a true size and checksum."""
        raw = content.encode() if isinstance(content, str) else content
        return await self._afflict(
            request, handler, Mishap(content=raw, records=records)
        )

    async def _afflict(
        self, request: web.Request, handler: Handler, mishap: Mishap
    ) -> web.Response:
        """Mark the job that this call names, or the one that it creates."""

        def mark(job_id: str | None) -> None:
            for job in self.exports.jobs:
                if job.id == job_id:
                    job.mishap = mishap

        mark(request.match_info.get("job"))
        response = await handler()
        if request.path.endswith("/create.json"):
            for created in _payload(response).get("result", []):
                mark(created["exportId"])
        return response


async def _read_query(request: web.Request) -> Query:
    pairs = list(request.query.items())
    raw, body = await request.read(), {}
    if request.content_type == _FORM:
        pairs += parse_qsl(await request.text(), keep_blank_values=True)
    elif raw and request.content_type == _JSON:
        try:
            body = json.loads(raw)
        except ValueError:
            raise ApiError(609, "Invalid JSON") from None
        if not isinstance(body, dict):
            raise ApiError(609, "Invalid JSON")
    params = defaultdict(list)
    for name, value in pairs:
        params[name].append(value)
    return Query(request.match_info, dict(params), request.headers, body)


def _json(payload: Json, status: int = 200) -> web.Response:
    headers = {"Content-Type": f"{_JSON};charset=UTF-8"}
    return web.Response(status=status, body=to_json(payload).encode(), headers=headers)


def _payload(response: web.Response) -> Json:
    return json.loads(response.text or "") if response.content_type == _JSON else {}
