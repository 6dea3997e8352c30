"""The fake as AWS and Vertex serve it: their paths, AWS's signatures, and its binary streams."""

import base64
import json
import re
import struct
import zlib
from urllib.parse import unquote

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from .replies import Failure
from .server import FakeProvider, _Handler

SECRETS = {"ann": "anns-dummy-secret", "bob": "bobs-dummy-secret"}
REGION = "us-east-1"
PATHS = {
    r"/model/(?P<model>.+)/invoke(-with-response-stream)?$": "anthropic",
    r"/model/(?P<modelId>.+)/converse(-stream)?$": "converse",
    r"/publishers/anthropic/models/(?P<model>.+):(raw|streamRaw)Predict$": "anthropic",
}
AUTHORIZATION = r"AWS4-HMAC-SHA256 Credential=(\w+)/\d+/([^/]+)/([^/]+)/\w+, SignedHeaders=(\S+), Signature=(\w+)"


class FakeCloud(FakeProvider):
    """Takes a bearer token on Vertex's paths. Every other request must be signed with one of `SECRETS`."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self._server.RequestHandlerClass = _CloudHandler

    def answer(self, asked):
        is_allowed = "Bearer" in asked.headers.get("authorization", "") if "Predict" in asked.path else signer(asked)
        if not is_allowed:
            return Failure(403, "The request signature we calculated does not match the signature you provided.")
        if "/count-tokens:" in asked.path:
            self._measure(asked)
            return {"input_tokens": asked.tokens}
        return super().answer(asked)


def signer(asked):
    """Whose key signed exactly this request, if anyone's."""
    if not (match := re.fullmatch(AUTHORIZATION, asked.headers.get("authorization", ""))):
        return None
    key, region, service, names, signature = match.groups()
    headers = {name: asked.headers.get(name, "") for name in names.split(";")}
    request = AWSRequest(asked.method, f"http://{asked.headers['host']}{asked.path}", headers, asked.raw)
    request.context["timestamp"] = asked.headers["x-amz-date"]
    auth = SigV4Auth(Credentials(key, SECRETS[key]), service, region)
    is_valid = signature == auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)
    return key if is_valid and all(name in headers for name in asked.headers if name.startswith("x-amz-")) else None


def binary_frame(kind, payload, message_type="event"):
    named = {":message-type": message_type, f":{message_type}-type": kind, ":content-type": "application/json"}
    headers = b"".join(
        b"%c%s\x07%s%s" % (len(name), name.encode(), struct.pack(">H", len(value)), value.encode())
        for name, value in named.items()
    )
    data = json.dumps({**payload, "p": "abcdefgh"}).encode()  # AWS pads its events
    frame = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + data
    return frame + struct.pack(">I", zlib.crc32(frame))


def _as_binary(api, frame):
    data = frame.partition(b"data: ")[2].strip()
    if api == "converse":
        return binary_frame(*json.loads(data).popitem())
    return binary_frame("chunk", {"bytes": base64.b64encode(data).decode()})


class _CloudHandler(_Handler):
    def _send_json(self, value):
        if self.path.startswith("/model/") and (error := value.get("error")):
            kind = error.get("code") or ""
            self.send_header("x-amzn-errortype", kind if kind.endswith("Exception") else "ValidationException")
            value = {"message": error["message"]}
        super()._send_json(value)

    def _send_stream(self, asked, frames):
        super()._send_stream(asked, (_as_binary(asked.api, frame) for frame in frames) if self._is_binary else frames)

    def send_header(self, name, value):
        is_other_type = value == "text/event-stream" and self._is_binary
        super().send_header(name, "application/vnd.amazon.eventstream" if is_other_type else value)

    @property
    def _is_binary(self):
        return self.path.endswith("-stream")

    def _read(self):
        asked = super()._read()
        for pattern, api in PATHS.items():
            if match := re.search(pattern, unquote(self.path)):
                asked.api, asked.body = api, match.groupdict() | {"stream": self._is_binary} | asked.body
        return asked
