"""What both stand-ins share: the server, its faults, and git over HTTP."""

import itertools
import json
import os
import re
import subprocess
import threading
import traceback
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import unquote, urlencode, urlsplit

from werkzeug.exceptions import HTTPException, abort
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Request, Response

from bot.settings import Settings
from tests.fakes.forges.markdown import mentions
from tests.fakes.forges.repos import IdleRepo, Repo
from tests.fakes.forges.webhooks import Delivery, Webhooks

# Each request is one of these. `read` is any other GET, and `write` any other change.
OPERATIONS = {"any", "token", "read", "repository", "permission", "fetch"}
OPERATIONS |= {"post", "edit", "react", "status", "push", "write"}


@dataclass
class Call:
    operation: str
    verb: str
    path: str  # as sent, without the API's prefix
    query: dict
    body: object
    status: int = 0
    answer: object = None


@dataclass
class _Trap:
    operation: str
    times: float
    action: object  # may return a response, which replaces the real one
    is_after: bool


def route(verb, pattern, operation=None):
    """`{name}` matches one segment, and `{name*}` several."""

    def mark(method):
        groups = re.sub(
            r"\{(\w+)\}", r"(?P<\1>[^/]+)", re.sub(r"\{(\w+)\*}", r"(?P<\1>.+)", pattern)
        )
        default = "read" if verb == "GET" else "write"
        method.routes = [*getattr(method, "routes", []), (verb, groups, operation or default)]
        return method

    return mark


def answer(data, status=200, headers=None):
    return Response(json.dumps(data), status, headers, content_type="application/json")


def refuse(status, message, **more):
    abort(answer({"message": message, **more}, status))


class FakeForge:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.repos, self.calls = folder, {}, []
        self.quick_actions, self.mentions = [], []  # caused by the bot
        self.webhook_secret = f"dummy-{self.name}-webhook-secret"
        self.webhooks = Webhooks(self.sign)
        self.revoked = False  # set it, and the operator's credential is refused
        self.serves_git = True
        self.people = {}  # logins by token
        self._ids, self._user_ids = itertools.count(1001), {}
        self._traps, self._crashes = [], []
        self._lock, self._depth = threading.RLock(), 0
        members = (getattr(type(self), name) for name in dir(type(self)))
        self._routes = [(*one, how) for how in members for one in getattr(how, "routes", [])]
        self._server = make_server("127.0.0.1", 0, self._serve, True, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{self._server.port}{self.sub_path}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        assert not self._crashes, self._crashes[0]

    def settings(self, **changes):
        named = {name.removeprefix("TESTWRIGHT_").lower(): text for name, text in self.env.items()}
        return Settings(_env_file=None, **named | changes)

    def send_webhooks_to(self, service_url):
        self.webhooks.url = f"{service_url.rstrip('/')}/webhooks/{self.name}"

    def create_repo(self, path="acme/shop", files=None, *, source=None):
        """With `files` on `main`, or with every branch of the git repository `source`."""
        with self.changing():
            repo = self.repos[path] = Repo(self, path, source)
            if not source:
                repo.commit("main", files or {"README.md": "# Shop\n"}, "Base")
            return repo

    def create_idle_repos(self, count):
        """Cheap ones, without git. Each has a pull request that nobody has touched for years."""
        for number in range(count):
            repo = IdleRepo(self, f"acme/idle-{number}")
            self.repos[repo.path] = repo

    def token_for(self, login):
        token = f"dummy-token-of-{login}"
        self.people[token] = login
        return token

    def user_id(self, login):
        return self._user_ids.setdefault(login, self.next_id())

    def login_of(self, user_id):
        return next((login for login, one in self._user_ids.items() if one == user_id), None)

    def next_id(self):
        return next(self._ids)

    def before(self, operation, action, times=1):
        self._trap(operation, times, lambda: action() and None, is_after=False)

    def after(self, operation, action, times=1):
        """Once the work is done, and before the caller hears of it."""
        self._trap(operation, times, lambda: action() and None, is_after=True)

    def fail(self, operation, status=502, *, after_write=False, times=1):
        self._trap(operation, times, lambda: answer({"message": "Failed"}, status), after_write)

    def rate_limit(self, operation="any", seconds=1, times=1):
        self._trap(operation, times, lambda: self.limited(operation, seconds), is_after=False)

    def clear_faults(self):
        with self._lock:
            self._traps.clear()

    def count(self, operation):
        return sum(call.operation == operation for call in self.calls)

    @contextmanager
    def changing(self):
        with self._lock:
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
                is_outermost = self._depth == 0
        if is_outermost:
            self.webhooks.flush()

    def emit(self, name, payload):
        self.webhooks.add(Delivery(name, str(uuid.uuid4()), json.dumps(payload).encode()))

    def take_in(self, pull, author, body):
        if author == self.bot:
            self.mentions += mentions(body)
        return body

    def page(self, request, items, within=None, show=None):
        size = min(request.args.get("per_page", self.page_size, int), 100)
        number = request.args.get("page", 1, int)
        found, headers = items[(number - 1) * size : number * size], {}
        found = list(map(show, found)) if show else found
        if number * size < len(items):
            query = urlencode({**request.args, "page": number + 1})
            headers["Link"] = f'<{request.base_url}?{query}>; rel="next"'
        return answer({"total_count": len(items), within: found} if within else found, 200, headers)

    @route("GET", r"/{path*}\.git/info/refs", "fetch")
    @route("POST", r"/{path*}\.git/git-upload-pack", "git")
    @route("POST", r"/{path*}\.git/git-receive-pack", "push")
    def _git(self, request, path):
        given = request.authorization
        repo = self.repos.get(path)
        if not self.serves_git:
            return Response("Git access over HTTP is not allowed\n", 403)
        login = self.git_login(given.password, repo) if given and given.username else None
        if login is None:
            return Response("Access denied\n", 401, {"WWW-Authenticate": 'Basic realm="git"'})
        if repo is None or not login:
            return Response("Repository not found.\n", 404)
        is_push = "git-receive-pack" in request.full_path
        if is_push and (not repo.may_write(login) or repo.archived):
            return Response("You are not allowed to push code to this project.\n", 403)
        if not is_push or request.method == "GET":
            return _git_backend(request, repo)
        tips = repo.branches
        response = _git_backend(request, repo)
        repo.note_pushes(tips, login)
        return response

    def operation_of(self, request, operation):
        return operation

    def _trap(self, operation, times, action, is_after):
        assert operation in OPERATIONS, f"{operation} is none of {sorted(OPERATIONS)}"
        with self._lock:
            self._traps.append(_Trap(operation, times, action, is_after))

    def _spring(self, operation, *, is_after):
        for trap in list(self._traps):
            with self._lock:
                matches = trap.operation in (operation, "any") and trap.is_after == is_after
                if not matches or trap.times < 1:
                    continue
                trap.times -= 1
            if response := trap.action():
                return response
        return None

    def _serve(self, environ, start_response):
        request = Request(environ)
        request.get_data()  # a client that is cut short while sending reports another error
        try:
            response = self._dispatch(request)
        except Exception:
            self._crashes.append(traceback.format_exc())
            response = answer({"message": "The stand-in crashed"}, 500)
        return response(environ, start_response)

    def _dispatch(self, request):
        path = urlsplit(request.environ["RAW_URI"]).path
        for verb, pattern, operation, method in self._routes:
            if verb == request.method and (found := re.fullmatch(self.sub_path + pattern, path)):
                operation = self.operation_of(request, operation)
                names = {name: unquote(text) for name, text in found.groupdict().items()}
                short = path.removeprefix(self.sub_path).removeprefix(self.api_prefix)
                call = Call(
                    operation, verb, short, dict(request.args), request.get_json(silent=True)
                )
                self.calls.append(call)
                response = self._spring(operation, is_after=False)
                if response is None:
                    response = self._perform(method, request, names)
                    response = self._spring(operation, is_after=True) or response
                call.status, call.answer = response.status_code, response.get_json(silent=True)
                return response
        return answer({"message": "Not Found"}, 404)

    def _perform(self, method, request, names):
        try:
            with self.changing():
                result = method(self, request, **names)
        except HTTPException as error:
            return error.get_response()
        if isinstance(result, Response):
            return result
        return answer(result, 201 if request.method == "POST" else 200)


def _git_backend(request, repo):
    env = {
        "PATH": os.environ["PATH"],
        "GIT_PROJECT_ROOT": str(repo.folder),
        "GIT_HTTP_EXPORT_ALL": "1",
        "PATH_INFO": "/" + request.path.rpartition(".git/")[2],
        "REQUEST_METHOD": request.method,
        "QUERY_STRING": request.query_string.decode(),
        "CONTENT_TYPE": request.content_type or "",
        "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        "REMOTE_USER": "someone",
    }
    options = ["-c", "receive.autogc=false", "-c", "receive.hideRefs=refs/pull"]
    options += ["-c", "receive.hideRefs=refs/merge-requests"]
    command = ["git", *options, "http-backend"]
    output = subprocess.run(command, input=request.get_data(), env=env, capture_output=True).stdout
    head, _, body = output.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return Response(body, headers.pop("Status", "200 OK"), headers)


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass
