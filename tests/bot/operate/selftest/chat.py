"""A stand-in for a chat service's webhook."""

import threading
from contextlib import contextmanager

from werkzeug import Request, Response
from werkzeug.serving import make_server


class Chat:
    def __init__(self, statuses):
        self.statuses, self.requests, self.origin = list(statuses), [], ""

    @property
    def discord(self):
        return f"{self.origin}/api/webhooks/1/dummy-token"

    @property
    def slack(self):
        return f"{self.origin}/services/T0/B0/dummy-token"

    def answer(self, request):
        request.get_data()
        self.requests.append(request)
        status = self.statuses.pop(0) if self.statuses else 200
        return Response(status=status, headers={"Retry-After": "0"})


@contextmanager
def chat_service(*statuses):
    chat = Chat(statuses)

    def application(environ, start):
        return chat.answer(Request(environ))(environ, start)

    with make_server("127.0.0.1", 0, application) as server:
        chat.origin = f"http://127.0.0.1:{server.port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield chat
        finally:
            server.shutdown()
            thread.join()
