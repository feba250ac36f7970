"""Each platform is a stand-in on loopback, and each SDK is handed dummy credentials."""

import json
import socket

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from bot.generate.providers.prices import dollars
from bot.generate.providers.protocol import ProviderError, TokenUsage
from bot.generate.registry import check_model, resolve
from bot.settings import Settings, load_settings
from gates.errors import ExplainedError, UsageError
from tests.bot.generate.asking import ask, caller_for, settings_for
from tests.fakes.clouds import AWS_KEY_ID, PROJECT, BedrockHandler, VertexHandler
from tests.fakes.model import KEY, FakeModel, Step, failure

BEDROCK = {
    "anthropic_api_key": None,
    "model_platform": "bedrock",
    "model": "global.anthropic.claude-sonnet-5-6",
    "aws_region": "eu-west-1",
}
VERTEX = {
    "anthropic_api_key": None,
    "model_platform": "vertex",
    "vertex_project": PROJECT,
    "vertex_region": "global",
}


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    look_up, others = socket.getaddrinfo, []

    def look_up_loopback(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            others.append(host)
            raise socket.gaierror(host)
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up_loopback)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    yield
    assert others == []


@pytest.fixture
def bedrock(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", AWS_KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
    with FakeModel(handler=BedrockHandler) as model:
        yield model, BEDROCK


@pytest.fixture
def vertex(monkeypatch, tmp_path):
    key = rsa.generate_private_key(65537, 1024).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with FakeModel(handler=VertexHandler) as model:
        account = {
            "type": "service_account",
            "project_id": PROJECT,
            "client_email": "bot@example.invalid",
            "private_key": key.decode(),
            "token_uri": f"{model.url}/token",
        }
        (tmp_path / "account.json").write_text(json.dumps(account))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
        yield model, VERTEX


@pytest.mark.parametrize(
    ("platform", "overload"), [("bedrock", "throttlingException"), ("vertex", "overloaded_error")]
)
def test_a_cloud_answers_after_passing_faults_and_is_priced(request, platform, overload):
    model, settings = request.getfixturevalue(platform)
    model.script = [failure(429), Step("Half", stream_error=overload), "Tests"]
    caller = caller_for(model, **settings)
    assert ask(caller) == "Tests"
    assert (caller.cost.calls, caller.cost.dollars > 0) == (2, True)
    assert resolve("auto", Settings(**settings)) == "claude"


@pytest.mark.parametrize(
    ("platform", "words"), [("bedrock", "identifier is invalid"), ("vertex", "was not found")]
)
def test_checking_a_cloud_spends_nothing_and_finds_a_wrong_model(request, platform, words):
    model, settings = request.getfixturevalue(platform)
    assert "credentials are accepted" in check_model(settings_for(model, **settings))
    with pytest.raises(ExplainedError, match=f"{words}.*TESTWRIGHT_MODEL"):
        check_model(settings_for(model, **settings | {"model": "own-model"}))
    assert model.requests == []


def test_bedrock_takes_its_own_key_and_its_refusal_is_for_the_operator(bedrock):
    model, settings = bedrock
    model.always = "Tests"
    assert ask(caller_for(model, **settings, bedrock_api_key=KEY)) == "Tests"
    refusal = ask(caller_for(model, **settings, bedrock_api_key="wrong"))
    assert "arn:aws" not in refusal.for_author
    assert "arn:aws" in refusal.operator_advice and "ANTHROPIC_API_KEY" not in str(refusal)


def test_credentials_that_cannot_be_read_are_no_outage(vertex, tmp_path):
    model, settings = vertex
    (tmp_path / "account.json").write_text("{")
    outcome = ask(caller_for(model, **settings))
    assert type(outcome) is ProviderError
    assert "account.json" in outcome.operator_advice and "account.json" not in outcome.for_author


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("TESTWRIGHT_MODEL_PLATFORM=bedrock", "AWS_REGION"),
        ("TESTWRIGHT_MODEL_PLATFORM=bedrock\nAWS_REGION=eu-west-1", "global.anthropic.claude"),
        ("TESTWRIGHT_MODEL_PLATFORM=vertex", "ANTHROPIC_VERTEX_PROJECT_ID"),
    ],
)
def test_a_platform_that_lacks_a_setting_names_it(tmp_path, lines, words):
    (tmp_path / "env").write_text(lines)
    with pytest.raises(UsageError, match=words):
        load_settings(tmp_path / "env")


@pytest.mark.parametrize(
    ("settings", "price"),
    [
        (BEDROCK, 2),
        (BEDROCK | {"model": "eu.anthropic.claude-haiku-4-5-20251001-v1:0"}, 1.1),
        (VERTEX | {"model": "claude-haiku-4-5@20251001"}, 1),
        (VERTEX | {"vertex_region": "eu"}, 2.2),
    ],
)
def test_a_clouds_name_for_a_model_has_a_price(settings, price):
    assert dollars(TokenUsage(input_tokens=1000), Settings(**settings)) == pytest.approx(
        price / 1e3
    )


def test_a_key_that_spans_workspaces_names_one():
    with FakeModel(always="Tests", workspace="wrkspc_1") as model:
        assert "Set ANTHROPIC_WORKSPACE_ID" in ask(caller_for(model)).operator_advice
        with pytest.raises(ExplainedError, match="Set ANTHROPIC_WORKSPACE_ID"):
            check_model(settings_for(model))
        assert ask(caller_for(model, anthropic_workspace_id="wrkspc_1")) == "Tests"
        assert "accepted" in check_model(settings_for(model, anthropic_workspace_id="wrkspc_1"))
