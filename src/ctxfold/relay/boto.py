"""The relay inside a boto3 client, between the writing of a request and its signing."""

from __future__ import annotations

import copy
import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import httpx2
from botocore.awsrequest import AWSResponse  # type: ignore[import-untyped]
from botocore.endpoint import convert_to_response_dict  # type: ignore[import-untyped]
from urllib3 import HTTPResponse

from ctxfold.errors import CtxfoldError
from ctxfold.messages import Json
from ctxfold.relay.relay import Relay
from ctxfold.relay.routes import route_of
from ctxfold.relay.sdk_response import relayed_response
from ctxfold.relay.transport import BlockingTransport, finish


def wrap_boto(client: Any, relay: Relay) -> Any:
    if client.meta.service_model.service_name != "bedrock-runtime" or hasattr(client, "__aenter__"):
        raise CtxfoldError(f"Of AWS's clients, `wrap` takes boto3's bedrock-runtime, not {type(client).__name__}.")
    wrapped = object.__new__(type(client))  # `copy` trips over its `__getattr__`
    vars(wrapped).update(vars(client))
    endpoint = wrapped._endpoint = copy.copy(client._endpoint)
    vars(endpoint).pop("make_request", None)  # that of an earlier `wrap`
    endpoint.make_request = partial(_make_request, relay, copy.copy(endpoint))
    return wrapped


def _make_request(relay: Relay, endpoint: Any, operation: Any, given: Json) -> Any:
    url, body = httpx2.URL(given["url"]), given["body"]
    if not (route := route_of(given["method"], url.raw_path)):
        return endpoint.make_request(operation, given)
    content = body.read() if hasattr(body, "read") else body
    content = content.encode() if isinstance(content, str) else bytes(content)
    request = httpx2.Request("POST", url, headers=given["headers"], content=content)
    transport = _Transport(endpoint, operation, given)
    response = finish(relayed_response(relay, transport, route, request))
    raw = _Events(response) if operation.has_event_stream_output and response.is_success else _whole(response)
    http = AWSResponse(given["url"], response.status_code, response.headers, raw)
    parser = endpoint._response_parser_factory.create_parser(operation.service_model.resolved_protocol)
    parsed = parser.parse(convert_to_response_dict(http, operation), operation.output_shape)
    return http, transport.completed(parsed)


class _Transport(BlockingTransport):
    """botocore signs, sends and retries each round as it would the client's own request."""

    def __init__(self, endpoint: Any, operation: Any, given: Json) -> None:
        self._endpoint, self._operation, self._given = endpoint, operation, given
        self._last: Json = {}

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        http, self._last = self._endpoint.make_request(self._operation, {**self._given, "body": request.content})
        headers = [(name, value) for name, value in http.headers.items() if name.lower() != "content-encoding"]
        if http.status_code < 300 and self._operation.has_event_stream_output:
            return httpx2.Response(http.status_code, headers=headers, stream=_Upstream(http.raw))
        return httpx2.Response(http.status_code, headers=headers, content=http.content)

    def completed(self, parsed: Json) -> Json:
        """With what only botocore's own reading has: the count of retries, and an error's own fields."""
        parsed["ResponseMetadata"]["RetryAttempts"] = self._last.get("ResponseMetadata", {}).get("RetryAttempts", 0)
        return self._last | parsed if "Error" in parsed and "Error" in self._last else parsed


class _Upstream(httpx2.SyncByteStream):
    def __init__(self, raw: Any) -> None:
        self._raw = raw

    def __iter__(self) -> Iterator[bytes]:
        yield from self._raw.stream()

    def close(self) -> None:
        self._raw.close()


class _Events:
    """As much of urllib3's response as an event stream needs. A real one would wait to fill its buffer."""

    def __init__(self, response: httpx2.Response) -> None:
        self.stream, self.close = response.iter_bytes, response.close


def _whole(response: httpx2.Response) -> HTTPResponse:
    return HTTPResponse(io.BytesIO(response.read()), preload_content=False)
