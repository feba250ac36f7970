"""Sending a stand-in's webhooks, or failing to."""

import threading
from dataclasses import dataclass

import requests


@dataclass
class Delivery:
    name: str
    id: str
    body: bytes
    status: int | None = None  # of the latest attempt; None if it never arrived


class Webhooks:
    """Like the real ones, it never tries a failed delivery again by itself."""

    def __init__(self, sign):
        self.url, self.log, self.held = None, [], []
        self._sign, self._waiting, self._holding = sign, [], False
        self._sending = threading.RLock()

    def add(self, delivery):
        self.log.append(delivery)
        (self.held if self._holding else self._waiting).append(delivery)

    def hold(self):
        self._holding = True

    def release(self, *, reverse=False, repeat=1):
        held = self.drop()
        for delivery in (held[::-1] if reverse else held) * repeat:
            self.send(delivery)

    def drop(self):
        """Lose what was held, and deliver as usual from here on."""
        self._holding = False
        held, self.held = self.held, []
        return held

    def flush(self):
        with self._sending:
            while self._waiting:
                self.send(self._waiting.pop(0))

    def headers(self, delivery):
        return requests.structures.CaseInsensitiveDict(
            {"Content-Type": "application/json", **self._sign(delivery)}
        )

    def send(self, delivery):
        if self.url is None:
            return
        with requests.Session() as session:
            session.trust_env = False
            try:
                headers = self.headers(delivery)
                answer = session.post(self.url, delivery.body, headers=headers, timeout=60)
                delivery.status = answer.status_code
            except requests.RequestException:
                delivery.status = None
