"""The scripted model as Bedrock and Vertex serve it, for `FakeModel(handler=...)`."""

import base64
import json
import re
import struct
from urllib.parse import unquote
from zlib import crc32

from tests.fakes.model import KEY, MessagesHandler

AWS_KEY_ID = "DUMMYACCESSKEY"
PROJECT = "dummy-project"


class BedrockHandler(MessagesHandler):
    stream_type = "application/vnd.amazon.eventstream"

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        route = re.fullmatch(r"/model/([^/]+)/invoke-with-response-stream", self.path)
        signed = rf"AWS4-HMAC-SHA256 Credential={AWS_KEY_ID}/\d+/eu-west-1/bedrock/aws4_request,.*"
        if not re.fullmatch(f"Bearer {KEY}|{signed}", self.headers.get("Authorization", "")):
            return self._send_error(403, "arn:aws:iam::000000000000:user/bot is not authorized")
        if not route or not re.match(r"\w+\.anthropic\.", route[1]):
            return self._send_error(400, "The provided model identifier is invalid.")
        return self._answer({**request, "model": unquote(route[1])})

    def _send_error(self, status, message, headers=None):
        self._send_json(status, {"message": message}, headers)

    def _encoded(self, event):
        if event["type"] == "error":
            headers = {":message-type": "exception", ":exception-type": event["error"]["type"]}
            return _frame(headers, {"message": event["error"]["message"]})
        chunk = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
        return _frame({":message-type": "event", ":event-type": "chunk"}, chunk)


def _frame(headers, payload):
    body = json.dumps(payload).encode()
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in {**headers, ":content-type": "application/json"}.items()
    )
    lengths = struct.pack(">II", 16 + len(head) + len(body), len(head))
    frame = lengths + struct.pack(">I", crc32(lengths)) + head + body
    return frame + struct.pack(">I", crc32(frame))


class VertexHandler(MessagesHandler):
    """It also hands out the service account's token, at `/token`."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/token":
            return self._send_json(200, {"access_token": KEY, "expires_in": 3600})
        models = f"/projects/{PROJECT}/locations/global/publishers/anthropic/models"
        route = re.fullmatch(f"{models}/(claude-[^/]+):streamRawPredict", self.path)
        if not route:
            return self._send_error(404, "Publisher Model was not found")
        return self._answer({**json.loads(body), "model": route[1]}) if self._authorised() else None

    def _send_error(self, status, message, headers=None):
        self._send_json(status, [{"error": {"code": status, "message": message}}], headers)
