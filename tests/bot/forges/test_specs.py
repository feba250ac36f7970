"""A stand-in only shows that we agree with ourselves. These hold us to the forges' own schemas."""

import json
import re
import subprocess
import tarfile
from urllib.parse import unquote

import graphql
import pytest
from jsonschema import Draft7Validator

from bot.forges.github.host import redeem_code
from bot.forges.registry import open_hosts, open_scratch
from bot.forges.values import CommitStatus, NewCommit, User
from gates.values import TestFile as File
from tests.bot.forges.conftest import active_repositories
from tests.fakes.forges import only_on
from tests.forge_samples import sample

REST = "@octokit/openapi@24.0.0"
GRAPHQL = "@octokit/graphql-schema@16.0.0"


def from_npm(data_dir, scratch, package, member):
    cached = data_dir / "specs" / f"{package.replace('/', '-')}-{member.rpartition('/')[2]}"
    if not cached.exists():
        command = ["npm", "pack", "--silent", "--cache", data_dir / "specs/npm", package]
        packed = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=True)
        with tarfile.open(scratch / packed.stdout.strip()) as archive:
            draft = cached.with_name(f"{cached.name}.{scratch.name}")
            draft.write_bytes(archive.extractfile(f"package/{member}").read())
        draft.replace(cached)
    return cached.read_text(encoding="utf-8")


@pytest.fixture
def traffic(forge, repo, pr, tmp_path):
    """Every request that we know how to make."""
    person = {f"selftest_{forge.name}_token": forge.token_for("dev")}
    settings = forge.settings(**person)
    host = open_hosts(settings)[forge.name]
    host.check_access()
    active_repositories(host)
    client = host.open(repo.reference.model_copy(update={"installation": None}))
    pull = client.pull(pr.number)
    client.open_pulls(pull.updated_at)
    client.can_write(User(id=forge.user_id("dev"), login="dev"))
    client.read_file(".testwright.toml")
    content = repo.read("shop.py", pr.head).replace(b"line_8 =", b"a = 1\nline_8 =")
    file = File(path="shop.py", content=content.replace(b"line_12 =", b"b = 1\nline_12 ="))
    posts = [client.post_review(pull, "Tests"), client.reply(pr.number, "Done")]
    posts += [client.post_inline(pull, "shop.py", 10, "Why?"), client.suggest(pull, file, "Add")]
    for post in posts:
        client.edit(pr.number, post.id, "Edited")
        for reaction in ("seen", "done", "refused"):
            client.react(pr.number, post.id, reaction)
    client.own_comments(pr.number, "Edited")
    client.comments(pr.number, posts[0].created_at)
    for state in ("queued", "running", "success", "neutral"):
        client.set_status(pr.head, CommitStatus(state=state, title="Title"))
    repo.rules = ["deletion"]
    client.push(pull, NewCommit(parent=pr.head, message="test: add\n\nBody", files=(file,)))
    scratch = open_scratch(settings, forge.name, repo.path)
    repo.fork("dev").commit("topic", {"a.py": "a = 1\n"})
    number = scratch.open_pull("dev/shop", "topic", "main", "Title")
    scratch.repository()
    scratch.open_pulls()
    scratch.comment(number, "/approve-tests")
    scratch.close(number)
    if forge.name == "github":
        host.point_webhook("https://bot.test/webhooks/github", "secret")
        forge.manifests["code"] = {"hook_attributes": {"url": None}}
        redeem_code(settings.github_api_url, "code")
    else:
        for _ in range(2):
            host.ensure_webhook(
                repo.path, "https://bot.test/webhooks/gitlab", "secret", "whsec_AA=="
            )
    return [call for call in forge.calls if ".git/" not in call.path]


class Spec:
    def __init__(self, text, prefix=""):
        self.document, self.prefix = json.loads(text), prefix

    def operation(self, call):
        """The most literal of the routes that match, with the values in its path."""
        for template in sorted(self.document["paths"], key=lambda path: path.count("{")):
            pattern = re.sub(r"\{([\w-]+)\}", "([^/]+)", template)
            found = re.fullmatch(pattern, self.prefix + call.path)
            if found and (operation := self.document["paths"][template].get(call.verb.lower())):
                names = re.findall(r"\{([\w-]+)\}", template)
                return operation, dict(zip(names, map(unquote, found.groups()), strict=True))
        return None, {}

    def resolve(self, node):
        while "$ref" in node:
            path, node = node["$ref"].split("/")[1:], self.document
            for key in path:
                node = node[key]
        return node

    def errors(self, schema, value):
        validator = Draft7Validator({"allOf": [schema], "components": self.document["components"]})
        return [error.message for error in validator.iter_errors(value)]

    def unknown_fields(self, schema, value):
        schema = self.resolve(schema)
        options = [
            schema,
            *(one for key in ("oneOf", "anyOf", "allOf") for one in schema.get(key, [])),
        ]
        options = [self.resolve(one) for one in options]
        if isinstance(value, list):
            items = [one["items"] for one in options if "items" in one]
            return {name for one in value for name in self.unknown_fields({"anyOf": items}, one)}
        known = {
            name: part for one in options[::-1] for name, part in one.get("properties", {}).items()
        }
        if not isinstance(value, dict) or not known or schema.get("additionalProperties"):
            return set()
        inner = (self.unknown_fields(known[name], value[name]) for name in value.keys() & known)
        return (value.keys() - known).union(*inner)

    def request_problems(self, call):
        operation, in_path = self.operation(call)
        declared = {one["name"]: one for one in map(self.resolve, operation.get("parameters", []))}
        given = in_path | call.query
        found = [f"unknown parameter {name}" for name in given.keys() - declared]
        for name, parameter in declared.items():
            if name in given:
                readings = [given[name]]
                if re.fullmatch(r"\d+|true|false", given[name]):
                    readings.append(json.loads(given[name]))
                found += min((self.errors(parameter["schema"], one) for one in readings), key=len)
            elif parameter.get("required"):
                found.append(f"missing parameter {name}")
        if call.body is not None:
            schema = self.resolve(operation["requestBody"])["content"]["application/json"]["schema"]
            found += self.errors(schema, call.body)
            found += [f"unknown field {name}" for name in self.unknown_fields(schema, call.body)]
        return [f"{call.verb} {call.path}: {problem}" for problem in found]

    def invented_fields(self, call):
        """Fields in the stand-in's answer, and so open to our code, that the real one lacks."""
        response = self.resolve(self.operation(call)[0]["responses"][str(call.status)])
        schema = response.get("content", {}).get("application/json", {}).get("schema", {})
        return self.unknown_fields(schema, call.answer)


@only_on("github")
@pytest.mark.parametrize("edition", ["api.github.com", "ghes-3.17"])
@pytest.mark.slow
def test_our_github_requests_and_the_fields_we_read_are_in_its_schema(
    traffic, data_dir, tmp_path, edition
):
    spec = Spec(from_npm(data_dir, tmp_path, REST, f"generated/{edition}.json"))
    calls = [call for call in traffic if call.path != "/api/graphql"]

    assert [call.path for call in calls if not spec.operation(call)[0]] == []
    assert [problem for call in calls for problem in spec.request_problems(call)] == []
    assert {(call.path, name) for call in calls for name in spec.invented_fields(call)} == set()
    assert len({spec.operation(call)[0]["operationId"] for call in calls}) >= 32

    review = next(call for call in calls if call.body and "event" in call.body)
    review.body |= {"event": "REMARK", "sha": "abc"}
    assert len(spec.request_problems(review)) == 2


@only_on("github")
@pytest.mark.slow
def test_our_mutation_and_query_are_valid_in_githubs_graphql_schema(traffic, data_dir, tmp_path):
    introspection = json.loads(from_npm(data_dir, tmp_path, GRAPHQL, "schema.json"))
    schema = graphql.build_client_schema(
        introspection.get("data", introspection), assume_valid=True
    )
    [query, call] = [call for call in traffic if call.path == "/api/graphql"]
    committed = {"createCommitOnBranch": {"commit": {"oid": "abc"}}}

    result = graphql.graphql_sync(
        schema, call.body["query"], committed, variable_values=call.body["variables"]
    )

    assert (result.errors, result.data) == (None, committed)
    assert graphql.validate(schema, graphql.parse(query.body["query"])) == []


@only_on("gitlab")
def test_our_gitlab_requests_are_in_its_schema_as_far_as_we_have_it(traffic):
    spec = Spec(sample("gitlab-openapi-subset.json"), "/api/v4")
    covered = [call for call in traffic if spec.operation(call)[0]]

    assert [problem for call in covered for problem in spec.request_problems(call)] == []
    assert {(call.path, name) for call in covered for name in spec.invented_fields(call)} == set()
    assert {
        f"{call.verb} {re.sub(r'/([0-9]+|[a-z]+%2F[a-z]+)', '/N', call.path)}"
        for call in traffic
        if call not in covered
    } == {
        "GET /projects",
        "GET /projects/N/merge_requests",
        "POST /projects/N/merge_requests",
        "PUT /projects/N/merge_requests/N",
        "PUT /projects/N/hooks/N",
    }
