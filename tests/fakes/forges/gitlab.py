"""The GitLab stand-in: a self-managed instance under a sub-path."""

import base64
import hmac
import re
import time
import uuid
from datetime import UTC, datetime, timedelta

from werkzeug.exceptions import abort
from werkzeug.wrappers import Response

from bot.forges.values import Repository
from tests.fakes.forges.base import FakeForge, answer, refuse, route
from tests.fakes.forges.markdown import quick_action_lines
from tests.repos import git

API = "/api/v4"
PROJECT = API + "/projects/{project}"
REQUEST = PROJECT + "/merge_requests/{number}"
_LEVELS = {"read": 20, "write": 30, "admin": 40}
_ACTIONS = {"opened": "open", "reopened": "reopen", "closed": "close"}
_CHANGES = {
    "ready": {"draft": {"previous": True, "current": False}},
    "drafted": {"draft": {"previous": False, "current": True}},
    "labelled": {"labels": {"previous": [], "current": [{"title": "a label"}]}},
    "retargeted": {"target_branch": {"previous": "main", "current": "another"}},
}


class FakeGitLab(FakeForge):
    name, bot, sub_path, api_prefix = "gitlab", "project_1_bot_5f3a", "/gitlab", API
    head_ref, page_size, tick = "refs/merge-requests/{}/head", 20, timedelta(milliseconds=1)
    body_limit, token = 1_000_000, "glpat-dummy-bot-token"

    def __init__(self, folder):
        super().__init__(folder)
        self.signing_token = None  # `whsec_…`
        self.scopes, self.days_to_expiry = ["api", "write_repository"], 300
        self.diff_is_ready, self.hides_groups = True, False
        self.lacks_permission = None  # of a fine-grained token, whose one scope is `granular`

    @property
    def env(self):
        signing = {"TESTWRIGHT_GITLAB_SIGNING_TOKEN": self.signing_token}
        return {
            "TESTWRIGHT_GITLAB_URL": self.url,
            "TESTWRIGHT_GITLAB_TOKEN": self.token,
            "TESTWRIGHT_GITLAB_WEBHOOK_SECRET": self.webhook_secret,
            **(signing if self.signing_token else {}),
        }

    def expire_tokens(self):
        """GitLab has no short-lived tokens. `revoked` ends the operator's."""

    def now(self):
        return datetime.now(UTC)

    def reference(self, repo):
        return Repository(forge="gitlab", id=repo.id, path=repo.path)

    def limited(self, operation, seconds):
        return answer({"message": "Retry later"}, 429, {"Retry-After": str(seconds)})

    def suggested_lines(self, note):
        above, below = re.search(r"`suggestion:-(\d+)\+(\d+)\n", note.body).groups()
        return note.line - min(int(above), 100), note.line + min(int(below), 100)

    def sign(self, delivery):
        headers = {
            "X-Gitlab-Event": delivery.name,
            "X-Gitlab-Token": self.webhook_secret,
            "X-Gitlab-Webhook-UUID": str(uuid.uuid4()),
            "Idempotency-Key": delivery.id,
            "webhook-id": delivery.id,
            "webhook-timestamp": str(int(time.time())),
        }
        if self.signing_token:
            key = base64.b64decode(self.signing_token.removeprefix("whsec_"))
            signed = f"{delivery.id}.{headers['webhook-timestamp']}.".encode() + delivery.body
            digest = hmac.new(key, signed, "sha256").digest()
            headers["webhook-signature"] = "v1," + base64.b64encode(digest).decode()
        return headers

    def git_login(self, token, repo):
        return self.bot if token == self.token and not self.revoked else self.people.get(token)

    def take_in(self, pull, author, body):
        lines = body.replace("\r", "").split("\n")
        actions = quick_action_lines("\n".join(lines))
        if author == self.bot:
            self.quick_actions += [lines[at] for at in actions]
        kept = "\n".join(line for at, line in enumerate(lines) if at not in actions)
        return super().take_in(pull, author, kept.rstrip())

    def announce_pull(self, pull, action, by, before):
        attributes = self._hook_json(pull) | {"action": _ACTIONS.get(action, "update")}
        if action == "pushed":
            attributes["oldrev"] = before
            pull.comment("added 1 commit", by, system=True)
        payload = {"object_attributes": attributes, "changes": _CHANGES.get(action, {})}
        self._announce("Merge Request Hook", "merge_request", pull, by, payload)

    def announce_note(self, pull, note, edited):
        if note.system:
            return
        attributes = {
            "id": note.id,
            "note": note.body,
            "noteable_type": "MergeRequest",
            "author_id": self.user_id(note.author),
            "action": "update" if edited else "create",
            "system": False,
            "created_at": _time(note.created_at),
            "url": f"{self._page(pull)}#note_{note.id}",
        }
        payload = {"object_attributes": attributes, "merge_request": self._hook_json(pull)}
        self._announce("Note Hook", "note", pull, note.author, payload)

    def _announce(self, name, kind, pull, by, payload):
        common = {"user": self._user_json(by), "project": self._project_json(pull.repo)}
        self.emit(name, {"object_kind": kind} | common | payload)

    def _hook_json(self, pull):
        return {"iid": pull.number, "draft": pull.draft, "last_commit": {"id": pull.head}}

    def _user_json(self, login):
        return {"id": self.user_id(login), "username": login, "name": login, "state": "active"}

    def _project_json(self, repo):
        return {
            "id": repo.id,
            "path_with_namespace": repo.path,
            "web_url": f"{self.url}/{repo.path}",
            "namespace": {"kind": "group"},
            "only_allow_merge_if_all_discussions_are_resolved": repo.threads_block_merging,
        }

    def _page(self, pull):
        return f"{self.url}/{pull.repo.path}/-/merge_requests/{pull.number}"

    def _pull_json(self, pull):
        return {
            "iid": pull.number,
            "title": f"Draft: {pull.title}" if pull.draft else pull.title,
            "description": pull.description or None,
            "author": self._user_json(pull.author),
            "state": "opened" if pull.is_open else "closed",
            "draft": pull.draft,
            "labels": list(pull.labels),
            "sha": pull.head,
            "source_branch": pull.branch,
            "target_branch": pull.base,
            "source_project_id": pull.source.id,
            "target_project_id": pull.repo.id,
            "web_url": self._page(pull),
            "updated_at": _time(pull.updated_at),
        }

    def _diff_refs(self, pull):
        start = pull.repo.head(pull.base)
        if not self.diff_is_ready or not start:
            return None
        return {"base_sha": pull.merge_base(), "start_sha": start, "head_sha": pull.head}

    def _note_json(self, note):
        return {
            "id": note.id,
            "body": note.body,
            "author": self._user_json(note.author),
            "system": note.system,
            "internal": False,
            "created_at": _time(note.created_at),
            "updated_at": _time(note.updated_at),
        }

    def _caller(self, request):
        token = request.headers.get("PRIVATE-TOKEN")
        login = self.git_login(token, None) or refuse(401, "401 Unauthorized")
        if login == self.bot and self.scopes == ["granular"]:
            if self.lacks_permission:
                said = f"This operation requires the permissions: [{self.lacks_permission}]."
                error = {"error": "insufficient_granular_scope", "error_description": said}
                abort(answer(error, 403))
        elif login == self.bot and request.method != "GET" and "api" not in self.scopes:
            refuse(403, "insufficient_scope")
        return login

    def _open(self, request, project):
        login = self._caller(request)
        found = [repo for repo in self.repos.values() if project in (str(repo.id), repo.path)]
        if not found or (login == self.bot and not found[0].roles.get(login)):
            refuse(404, "404 Project Not Found")
        if found[0].archived and request.method != "GET":
            refuse(403, "403 Forbidden")
        return found[0], login

    def _open_pull(self, request, project, number):
        repo, login = self._open(request, project)
        return repo.pulls.get(int(number)) or refuse(404, "404 Not found"), login

    def _open_note(self, request, project, number, key):
        pull, login = self._open_pull(request, project, number)
        note = next((note for note in pull.notes if note.id == int(key)), None)
        return pull, note or refuse(404, "404 Not found"), login

    def _body(self, request):
        body = request.json.get("body", "")
        if not body.strip() or len(body) > self.body_limit:
            refuse(400, '400 Bad request - Note {:note=>["is blank or too long"]}')
        return body

    @route("GET", API + "/user")
    def _user(self, request):
        login = self._caller(request)
        return self._user_json(login) | {"email": f"{login}@example.com", "bot": login == self.bot}

    @route("GET", API + "/personal_access_tokens/self")
    def _token(self, request):
        self._caller(request)
        expiry = self.now() + timedelta(days=self.days_to_expiry)
        return {"scopes": self.scopes, "expires_at": f"{expiry:%Y-%m-%d}"}

    @route("GET", API + "/projects")
    def _projects(self, request):
        login, least = self._caller(request), request.args.get("min_access_level", 0, int)
        repos = [
            one for one in self.repos.values() if _LEVELS.get(one.roles.get(login), 0) >= least
        ]
        return self.page(
            request, [one for one in repos if not one.archived], None, self._project_json
        )

    @route("GET", PROJECT)
    def _project(self, request, project):
        return self._project_json(self._open(request, project)[0])

    @route("GET", PROJECT + "/hooks")
    @route("POST", PROJECT + "/hooks")
    @route("PUT", PROJECT + "/hooks/{key}")
    def _hooks(self, request, project, key=None):
        repo, login = self._open(request, project)
        if repo.roles.get(login) != "admin":
            refuse(403, "403 Forbidden")
        if request.method == "GET":
            return self.page(request, repo.hooks)
        if key is None:
            repo.hooks.append({"id": (key := self.next_id()), "alert_status": "executable"})
        hook, asked = (
            next(hook for hook in repo.hooks if hook["id"] == int(key)),
            dict(request.json),
        )
        self.webhook_secret = asked.pop("token", "")
        self.signing_token = asked.pop("signing_token", self.signing_token)
        self.webhooks.url = asked["url"]
        hook.update(asked)
        return hook

    @route("GET", PROJECT + "/members/all/{user}", "permission")
    def _member(self, request, project, user):
        repo, _ = self._open(request, project)
        login = self.login_of(int(user))
        role = repo.roles.get(login) or refuse(404, "404 Not found")
        return self._user_json(login) | {"access_level": _LEVELS[role]}

    @route("GET", PROJECT + "/repository/files/{file}")
    def _file(self, request, project, file):
        content = self._open(request, project)[0].read(file, request.args["ref"])
        if content is None:
            refuse(404, "404 File Not Found")
        return {"encoding": "base64", "content": base64.b64encode(content).decode()}

    @route("GET", PROJECT + "/repository/branches/{branch}")
    def _branch(self, request, project, branch):
        repo, _ = self._open(request, project)
        tip = repo.head(branch) or refuse(404, "404 Branch Not Found")
        return {
            "name": branch,
            "commit": {"id": tip},
            "protected": branch in repo.protected,
            "developers_can_push": branch in repo.open_to_developers,
        }

    @route("GET", PROJECT + "/merge_requests")
    def _pulls(self, request, project):
        return self._list_pulls(request, [self._open(request, project)[0]])

    @route("GET", API + "/groups/{group}/merge_requests")
    def _group_pulls(self, request, group):
        login = self._caller(request)
        if self.hides_groups:
            refuse(404, "404 Group Not Found")
        within = [repo for repo in self.repos.values() if repo.path.startswith(f"{group}/")]
        return self._list_pulls(request, [repo for repo in within if repo.roles.get(login)])

    def _list_pulls(self, request, repos):
        after = datetime.fromisoformat(request.args.get("updated_after", "2000-01-01T00:00:00Z"))
        pulls = [pull for repo in repos for pull in repo.pulls.values() if pull.updated_at >= after]
        wanted = [pull for pull in pulls if pull.is_open or request.args.get("state") != "opened"]
        return self.page(request, wanted, show=self._pull_json)

    @route("POST", PROJECT + "/merge_requests")
    def _create_pull(self, request, project):
        origin, login = self._open(request, project)
        asked = request.json
        repo, _ = self._open(request, str(asked.get("target_project_id", origin.id)))
        branch, base = asked["source_branch"], asked["target_branch"]
        if repo not in (origin, origin.parent) or not origin.head(branch) or not repo.head(base):
            refuse(
                422, "Source project is not a fork of the target project, or a branch is missing"
            )
        text = {"title": asked["title"], "description": asked.get("description", "")}
        return self._pull_json(repo.add_pull(origin, branch, base, login, **text))

    @route("GET", REQUEST)
    @route("PUT", REQUEST)
    def _pull(self, request, project, number):
        pull, login = self._open_pull(request, project, number)
        if request.method == "PUT" and request.json["state_event"] == "close":
            pull.close(login)
        return self._pull_json(pull) | {"diff_refs": self._diff_refs(pull)}

    @route("GET", REQUEST + "/diffs")
    def _diffs(self, request, project, number):
        diffs = self._open_pull(request, project, number)[0].diffs()
        if request.args.get("per_page", 0, int) > 30:  # as GitLab 17 does
            refuse(500, "500 Internal Server Error")
        files = [{"old_path": old, "new_path": new, "diff": patch} for old, new, patch in diffs]
        return self.page(request, files)

    @route("GET", REQUEST + "/notes")
    def _notes(self, request, project, number):
        notes = self._open_pull(request, project, number)[0].notes
        ordered = notes if request.args.get("sort") == "asc" else notes[::-1]
        return self.page(request, [self._note_json(note) for note in ordered])

    @route("POST", REQUEST + "/notes", "post")
    def _comment(self, request, project, number):
        pull, login = self._open_pull(request, project, number)
        return self._note_json(pull.comment(self._body(request), login))

    @route("PUT", REQUEST + "/notes/{key}", "edit")
    def _edit(self, request, project, number, key):
        pull, note, login = self._open_note(request, project, number, key)
        if note.author != login:
            refuse(403, "403 Forbidden")
        pull.edit_comment(note, self._body(request))
        return self._note_json(note)

    @route("POST", REQUEST + "/discussions", "post")
    def _remark(self, request, project, number):
        pull, login = self._open_pull(request, project, number)
        place = request.json["position"]
        path, line = place["new_path"], place["new_line"]
        is_current = (self._diff_refs(pull) or {None: None}).items() <= place.items()
        is_shown = any(line in hunk for hunk in pull.hunks(path))
        if not is_current or not is_shown or place.get("old_line") != _old_line(pull, path, line):
            refuse(400, '400 Bad request - Note {:line_code=>["must be a valid line code"]}')
        note = pull.comment(self._body(request), login, kind="inline", path=path, line=line)
        return {"id": uuid.uuid4().hex, "notes": [self._note_json(note)]}

    @route("POST", REQUEST + "/notes/{key}/award_emoji", "react")
    def _react(self, request, project, number, key):
        _, note, _ = self._open_note(request, project, number, key)
        if request.json["name"] in note.reactions:
            refuse(404, "404 Award Emoji Name has already been taken Not Found")
        note.reactions.append(request.json["name"])
        return {"name": request.json["name"]}

    @route("GET", REQUEST + "/award_emoji")
    @route("POST", REQUEST + "/award_emoji", "status")
    @route("DELETE", REQUEST + "/award_emoji/{key}", "status")
    def _awards(self, request, project, number, key=None):
        pull, login = self._open_pull(request, project, number)
        if request.method == "DELETE":
            del pull.awards[int(key)]
            return Response(status=204)
        if request.method == "POST":
            if request.json["name"] in pull.awards.values():
                refuse(404, "404 Award Emoji Name has already been taken Not Found")
            pull.awards[self.next_id()] = request.json["name"]
            return {"name": request.json["name"]}
        user = self._user_json(login)
        awards = [{"id": key, "name": name, "user": user} for key, name in pull.awards.items()]
        return self.page(request, awards)


def _old_line(pull, path, line):
    """The line's number on the base, or None if the change added it."""
    lines = ("-L", f"{line},{line}", f"{pull.merge_base()}..{pull.head}", "--", path)
    blame = git(pull.repo.folder, "blame", "--porcelain", *lines)
    return int(blame.split()[1]) if "\nboundary\n" in blame else None


def _time(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
