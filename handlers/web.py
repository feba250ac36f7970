"""The Flask app. A webhook is verified, stored and answered; everything else is a worker's job."""

from collections.abc import Mapping
from typing import cast

import structlog
from flask import Flask, Response, abort, jsonify, request
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from redis import RedisError
from werkzeug.exceptions import HTTPException

from bot.queue.intake import Intake
from bot.settings import Settings
from bot.store import Store
from handlers.metrics import StoredMetrics
from handlers.webhooks.receiver import (
    MAX_BODY_BYTES,
    BadSignatureError,
    BrokenPayloadError,
    Headers,
    Receiver,
    same_secret,
)

log = structlog.get_logger("web")


def create_app(settings: Settings, store: Store, receivers: Mapping[str, Receiver]) -> Flask:
    app = Flask(__name__, static_folder=None)
    # One byte more, since a chunked body is cut off at this length without an error.
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES + 1
    intake = Intake(settings, store)

    @app.post("/webhooks/<forge>")
    def webhook(forge: str) -> ResponseReturnValue:
        if forge not in receivers:
            abort(404, f"No such forge is set up here. There is: {', '.join(receivers)}.")
        headers, body = cast(Headers, request.headers), request.get_data()
        if len(body) > MAX_BODY_BYTES:
            abort(413)
        try:
            receivers[forge].verify(headers, body)
            event = receivers[forge].parse(headers, body)
        except BadSignatureError as error:
            log.warning("bad_signature", forge=forge)
            abort(401, str(error) or "The signature does not match the webhook secret.")
        except BrokenPayloadError as error:
            log.warning("broken_payload", forge=forge, cause=str(error))
            abort(400, str(error))
        receipt = intake.accept(event) if event else "ignored"
        return jsonify(status=receipt), 202 if receipt == "queued" else 200

    @app.get("/healthz")
    def healthz() -> ResponseReturnValue:
        return jsonify(status="ok")

    @app.get("/readyz")
    def readyz() -> ResponseReturnValue:
        store.check_writable()
        return jsonify(status="ready")

    @app.get("/metrics")
    def metrics() -> ResponseReturnValue:
        token, given = settings.metrics_token, request.headers.get("Authorization", "")
        if token and not same_secret(given, f"Bearer {token.get_secret_value()}"):
            abort(401, "Send TESTWRIGHT_METRICS_TOKEN as a bearer token.")
        figures = StoredMetrics(store, list(receivers))
        return Response(generate_latest(figures), content_type=CONTENT_TYPE_LATEST)

    @app.errorhandler(RedisError)
    def redis_is_down(error: RedisError) -> ResponseReturnValue:
        log.error("redis_unavailable", cause=str(error))
        problem = "Redis is unavailable, so nothing was stored. A sweep catches up once it is back."
        return jsonify(error=problem), 503, {"Retry-After": "30"}

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> ResponseReturnValue:
        return jsonify(error=error.description), error.code or 500

    return app
