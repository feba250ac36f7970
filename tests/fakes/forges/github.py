"""The GitHub stand-in's repositories and pull requests."""

import base64
import subprocess
from datetime import UTC, datetime, timedelta

from bot.forges.values import Repository
from tests.fakes.forges.base import answer, refuse, route
from tests.fakes.forges.github_app import API, INSTALLATION_ID, FakeGitHubApp
from tests.fakes.forges.pulls import Check
from tests.fakes.forges.repos import Repo

REPO = API + "/repos/(?P<path>[^/]+/[^/]+)"
_ACTIONS = {"pushed": "synchronize", "ready": "ready_for_review", "drafted": "converted_to_draft"}
_ACTIONS |= {"labelled": "labeled", "retargeted": "edited"}
_KINDS = {"issues": "comment", "pulls": "inline"}
_REACTIONS = {"+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"}


class FakeGitHub(FakeGitHubApp):
    head_ref, page_size, tick = "refs/pull/{}/head", 30, timedelta(seconds=1)
    body_limit = 65_536

    def now(self):
        return datetime.now(UTC).replace(microsecond=0)

    def reference(self, repo):
        return Repository(forge="github", id=repo.id, path=repo.path, installation=INSTALLATION_ID)

    def limited(self, operation, seconds):
        message = {"message": "You have exceeded a secondary rate limit."}
        return answer(message, 429 if operation == "fetch" else 403, {"Retry-After": str(seconds)})

    def suggested_lines(self, note):
        return note.first_line or note.line, note.line

    def announce_pull(self, pull, action, by, before):
        payload = {"action": _ACTIONS.get(action, action), "pull_request": self._pull_json(pull)}
        if action == "pushed":
            payload |= {"before": before, "after": pull.head}
        if action == "retargeted":
            payload["changes"] = {"base": {"ref": {"from": "main"}}}
        self._announce("pull_request", pull, by, payload | {"number": pull.number})

    def announce_note(self, pull, note, edited):
        new = "submitted" if note.kind == "review" else "created"
        payload = {"action": "edited" if edited else new}
        payload["review" if note.kind == "review" else "comment"] = self._note_json(pull, note)
        if note.kind == "comment":
            payload["issue"] = {"number": pull.number, "pull_request": {"url": self._page(pull)}}
        else:
            payload["pull_request"] = self._pull_json(pull)
        names = {"comment": "issue_comment", "review": "pull_request_review"}
        name = names.get(note.kind, "pull_request_review_comment")
        self._announce(name, pull, note.author, payload)

    def press_rerun(self, pull, by, name="check_run"):
        """An App that may write checks gets this event without subscribing to it."""
        payload = {
            "action": "rerequested",
            name: {"head_sha": pull.head},
            "repository": self.repo_json(pull.repo),
            "installation": {"id": INSTALLATION_ID},
            "sender": self._user_json(by),
        }
        with self.changing():
            self.emit(name, payload)

    def _announce(self, name, pull, by, payload):
        if name in self.events and self.installed:
            where = {
                "repository": self.repo_json(pull.repo),
                "installation": {"id": INSTALLATION_ID},
            }
            self.emit(name, payload | where | {"sender": self._user_json(by)})

    def repo_json(self, repo):
        return {
            "id": repo.id,
            "node_id": f"R_{repo.id}",
            "full_name": repo.path,
            "archived": repo.archived,
            "open_issues_count": len(_open_pulls(repo)),
        }

    def _user_json(self, login):
        kind = "Bot" if login.endswith("[bot]") else "User"
        return {"id": self.user_id(login), "login": login, "type": kind}

    def _page(self, pull):
        return f"{self.url}/{pull.repo.path}/pull/{pull.number}"

    def _pull_json(self, pull):
        return {
            "number": pull.number,
            "title": pull.title,
            "body": pull.description or None,
            "user": self._user_json(pull.author),
            "state": "open" if pull.is_open else "closed",
            "draft": pull.draft,
            "labels": [{"name": name} for name in pull.labels],
            "head": {"sha": pull.head, "ref": pull.branch, "repo": self.repo_json(pull.source)},
            "base": {"ref": pull.base, "repo": self.repo_json(pull.repo)},
            "author_association": "CONTRIBUTOR",
            "html_url": self._page(pull),
            "updated_at": _time(pull.updated_at),
        }

    def _note_json(self, pull, note):
        times = {"created_at": _time(note.created_at), "updated_at": _time(note.updated_at)}
        return {
            "id": note.id,
            "user": self._user_json(note.author),
            "body": note.body,
            "author_association": "CONTRIBUTOR",
            "html_url": f"{self._page(pull)}#{note.kind}-{note.id}",
            **({"submitted_at": times["created_at"]} if note.kind == "review" else times),
        }

    def _open(self, request, path, permission):
        login, grant = self.caller(request)
        repo = self.repos.get(path)
        if repo is None or (grant and not self.reaches(grant, repo, "metadata")):
            refuse(404, "Not Found")
        enough = ("read", "write") if request.method == "GET" else ("write",)
        if grant and grant.permissions.get(permission) not in enough:
            refuse(403, "Resource not accessible by integration")
        if repo.archived and request.method != "GET":
            refuse(403, "Repository was archived so is read-only.")
        return repo, login

    def _open_pull(self, request, path, number):
        repo, login = self._open(request, path, "pull_requests")
        return repo.pulls.get(int(number)) or refuse(404, "Not Found"), login

    def _open_note(self, request, path, kind, key):
        repo, login = self._open(request, path, "pull_requests")
        for pull in repo.pulls.values():
            for note in pull.notes:
                if (note.kind, note.id) == (kind, int(key)):
                    return pull, note, login
        return refuse(404, "Not Found")

    def _body(self, request):
        body = request.json.get("body", "")
        if not body.strip():
            refuse(422, "Validation Failed", errors=[{"field": "body", "code": "missing_field"}])
        if len(body) > self.body_limit:
            too_long = f"Body is too long (maximum is {self.body_limit} characters)"
            refuse(422, "Unprocessable Entity", errors=[too_long])
        return body

    @route("GET", API + "/users/{login}")
    def _user(self, request, login):
        self.caller(request)
        return self._user_json(login)

    @route("GET", REPO, "repository")
    def _repo(self, request, path):
        return self.repo_json(self._open(request, path, "metadata")[0])

    @route("GET", REPO + "/collaborators/{login}/permission", "permission")
    def _permission(self, request, path, login):
        repo, _ = self._open(request, path, "metadata")
        # On a public repository, everyone may read.
        return {"permission": repo.roles.get(login) or "read", "user": self._user_json(login)}

    @route("GET", REPO + "/contents/{file*}")
    def _contents(self, request, path, file):
        repo, _ = self._open(request, path, "contents")
        content = repo.read(file, request.args.get("ref", repo.default_branch))
        if content is None:
            refuse(404, "Not Found")
        if len(content) > 2**20:
            return {"type": "file", "encoding": "none", "content": ""}
        return {
            "type": "file",
            "encoding": "base64",
            "content": base64.encodebytes(content).decode(),
        }

    @route("GET", REPO + "/branches/{branch*}")
    def _branch(self, request, path, branch):
        repo, _ = self._open(request, path, "contents")
        tip = repo.head(branch) or refuse(404, "Branch not found")
        is_classic = branch in repo.protected
        return {
            "name": branch,
            "commit": {"sha": tip},
            "protected": is_classic or bool(repo.rules),
            "protection": {"enabled": is_classic},
        }

    @route("GET", REPO + "/rules/branches/{branch*}")
    def _rules(self, request, path, branch):
        repo, _ = self._open(request, path, "metadata")
        return self.page(request, [{"type": kind} for kind in repo.rules])

    @route("GET", REPO + "/pulls")
    def _pulls(self, request, path):
        repo, _ = self._open(request, path, "pull_requests")
        pulls = _open_pulls(repo)
        if request.args.get("sort") == "updated":
            pulls.sort(key=lambda pull: pull.updated_at)
        is_rising = request.args.get("direction", "asc" if "sort" in request.args else "") == "asc"
        return self.page(request, pulls if is_rising else pulls[::-1], show=self._pull_json)

    @route("POST", REPO + "/pulls")
    def _create_pull(self, request, path):
        repo, login = self._open(request, path, "pull_requests")
        asked = request.json
        owner, _, branch = asked["head"].rpartition(":")
        forks = [one for one in self.repos.values() if one.parent is repo]
        origin = next((one for one in forks if one.path.startswith(f"{owner}/")), repo)
        if not origin.head(branch) or not repo.head(asked["base"]):
            refuse(422, "Validation Failed", errors=[{"field": "head", "code": "invalid"}])
        text = {"title": asked["title"], "description": asked.get("body", "")}
        return self._pull_json(repo.add_pull(origin, branch, asked["base"], login, **text))

    @route("GET", REPO + r"/pulls/(?P<number>\d+)")
    @route("PATCH", REPO + r"/pulls/(?P<number>\d+)")
    def _pull(self, request, path, number):
        pull, login = self._open_pull(request, path, number)
        if request.method == "PATCH" and request.json["state"] == "closed":
            pull.close(login)
        return self._pull_json(pull) | {"maintainer_can_modify": True}

    @route("GET", REPO + "/pulls/{number}/files")
    def _files(self, request, path, number):
        files = []
        for old, new, patch in self._open_pull(request, path, number)[0].diffs():
            optional = {"patch": patch, "previous_filename": old if old != new else ""}
            files.append(
                {"filename": new} | {name: text for name, text in optional.items() if text}
            )
        return self.page(request, files)

    @route("GET", REPO + "/(?P<area>issues|pulls)/{number}/comments")
    @route("GET", REPO + "/pulls/{number}/reviews")
    def _notes(self, request, path, number, area=None):
        pull, _ = self._open_pull(request, path, number)
        since, kind = request.args.get("since", ""), _KINDS.get(area, "review")
        notes = [one for one in pull.notes if one.kind == kind and _time(one.updated_at) >= since]
        return self.page(request, [self._note_json(pull, note) for note in notes])

    @route("POST", REPO + "/issues/{number}/comments", "post")
    def _comment(self, request, path, number):
        pull, login = self._open_pull(request, path, number)
        return self._note_json(pull, pull.comment(self._body(request), login))

    @route("POST", REPO + "/pulls/{number}/reviews", "post")
    def _review(self, request, path, number):
        pull, login = self._open_pull(request, path, number)
        body = self._body(request)
        if request.json.get("event") != "COMMENT":  # a draft that nobody else sees
            return {"id": self.next_id(), "state": "PENDING", "body": body}
        return answer(self._note_json(pull, pull.comment(body, login, kind="review")))

    @route("POST", REPO + "/pulls/{number}/comments", "post")
    def _remark(self, request, path, number):
        pull, login = self._open_pull(request, path, number)
        asked = request.json
        line, first = asked["line"], asked.get("start_line")
        in_hunk = any(line in one and (first or line) in one for one in pull.hunks(asked["path"]))
        if not in_hunk or (first and first >= line):
            problem = {"message": "pull_request_review_thread.line must be part of the diff"}
            refuse(422, "Validation Failed", errors=[problem])
        place = {"path": asked["path"], "line": line, "first_line": first}
        return self._note_json(
            pull, pull.comment(self._body(request), login, kind="inline", **place)
        )

    @route("PATCH", REPO + "/(?P<area>issues|pulls)/comments/{key}", "edit")
    @route("PUT", REPO + r"/pulls/\d+/reviews/{key}", "edit")
    def _edit(self, request, path, key, area=None):
        pull, note, _ = self._open_note(request, path, _KINDS.get(area, "review"), key)
        pull.edit_comment(note, self._body(request))
        return self._note_json(pull, note)

    @route("POST", REPO + "/(?P<area>issues|pulls)/comments/{key}/reactions", "react")
    def _react(self, request, path, area, key):
        _, note, _ = self._open_note(request, path, _KINDS[area], key)
        if (content := request.json["content"]) not in _REACTIONS:
            refuse(422, "Validation Failed")
        if content in note.reactions:
            return answer({"content": content})
        note.reactions.append(content)
        return {"content": content}

    @route("GET", REPO + "/commits/{head}/check-runs")
    def _checks(self, request, path, head):
        repo, _ = self._open(request, path, "checks")
        runs = [_check_json(check) for check in repo.checks if check.head == head]
        return self.page(request, runs[::-1], "check_runs")

    @route("POST", REPO + "/check-runs", "status")
    @route("PATCH", REPO + "/check-runs/{key}", "status")
    def _set_check(self, request, path, key=None):
        repo, _ = self._open(request, path, "checks")
        asked, output = request.json, request.json["output"]
        is_complete = asked["status"] == "completed"
        if is_complete != ("conclusion" in asked) or len(output["summary"]) > 65_535:
            refuse(422, "Validation Failed")
        if key is None:
            repo.checks.append(Check(key := self.next_id(), asked["head_sha"], asked["name"]))
        check = next(check for check in repo.checks if check.id == int(key))
        check.title, check.summary = output["title"], output["summary"]
        if is_complete or check.status != "completed":
            check.status, check.conclusion = asked["status"], asked.get("conclusion")
        return _check_json(check)

    def operation_of(self, request, operation):
        is_query = request.path == "/api/graphql" and "input" not in request.json["variables"]
        return "read" if is_query else operation

    @route("POST", "/api/graphql", "push")
    def _graphql(self, request):
        if "input" in request.json["variables"]:
            return self._create_commit(request)
        grant, ids = self.caller(request)[1], request.json["variables"]["ids"]
        if len(ids) > 100:
            return _failure("ARGUMENT_LIMIT", "You may not provide more than 100 node ids")
        known = {f"R_{repo.id}": repo for repo in self.repos.values()}
        nodes, errors = [], []
        for repo in map(known.get, ids):
            if self.reaches(grant, repo, "pull_requests"):
                times = sorted(_time(pull.updated_at) for pull in _open_pulls(repo))
                nodes.append({"pullRequests": {"nodes": [{"updatedAt": at} for at in times[-1:]]}})
            else:
                errors.append({"type": "NOT_FOUND", "message": "Could not resolve to a node"})
                nodes.append(None)
        return answer({"data": {"nodes": nodes}} | ({"errors": errors} if errors else {}))

    def _create_commit(self, request):
        asked = request.json["variables"]["input"]
        repo, login = self._open(request, asked["branch"]["repositoryNameWithOwner"], "contents")
        branch, expected = asked["branch"]["branchName"], asked["expectedHeadOid"]
        files = {
            one["path"]: base64.b64decode(one["contents"])
            for one in asked["fileChanges"]["additions"]
        }
        if not (tip := repo.head(branch)):
            return _failure("NOT_FOUND", "Reference does not exist")
        if tip != expected:
            return _failure(
                "STALE_DATA", f'Expected branch to point to "{expected}" but it did not.'
            )
        if branch in repo.protected or {"update", "pull_request"} & set(repo.rules):
            return _failure("BRANCH_PROTECTION_RULE_VIOLATION", "Changes need a pull request.")
        if any(path.startswith(".github/workflows/") for path in files):
            return _failure("FORBIDDEN", "Resource not accessible by integration")
        message = "{headline}\n\n{body}".format(**asked["message"]).strip() + "\n"
        # Made elsewhere and pushed, so that receive hooks have their say.
        side, tips = Repo(self, "scratch", repo.folder), repo.branches
        made = side.commit(branch, files, message, by=login)
        command = ["git", "-C", side.folder, "push", "-q", repo.folder, branch]
        if (pushed := subprocess.run(command, capture_output=True, text=True)).returncode:
            said = [line[7:] for line in pushed.stderr.splitlines() if line.startswith("remote:")]
            return _failure(
                "FORBIDDEN", f"Repository rule violations found: {''.join(said).strip()}"
            )
        repo.note_pushes(tips, login)
        return answer({"data": {"createCommitOnBranch": {"commit": {"oid": made}}}})


def _open_pulls(repo):
    return [pull for pull in repo.pulls.values() if pull.is_open]


def _check_json(check):
    return {"id": check.id, "status": check.status, "conclusion": check.conclusion}


def _failure(kind, message):
    errors = [{"type": kind, "path": ["createCommitOnBranch"], "message": message}]
    return answer({"data": {"createCommitOnBranch": None}, "errors": errors})


def _time(moment):
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"
