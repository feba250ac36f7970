import tomllib

from bot.pipeline.sandbox import open_sandbox
from bot.settings import Settings
from gates.sandbox.indexes import read_index_settings
from tests.repos import write


def test_pips_settings_reach_uv(tmp_path):
    config = f"""
        [global]
        index-url = https://wheels.example/simple
        cert = {tmp_path}/ca.pem
        find-links = /no/such/folder {tmp_path}/wheels
        target = /elsewhere
    """
    write(tmp_path, {".config/pip/pip.conf": config, "ca.pem": "", "wheels/a.whl": ""})
    found = read_index_settings({"HOME": str(tmp_path)})
    assert found.variables["UV_DEFAULT_INDEX"] == "https://wheels.example/simple"
    assert found.variables["SSL_CERT_FILE"] == f"{tmp_path}/ca.pem"
    assert found.variables["UV_FIND_LINKS"] == f"{tmp_path}/wheels"
    assert "PIP_TARGET" not in found.variables
    assert set(found.paths) >= {tmp_path / "ca.pem", tmp_path / "wheels"}
    assert "wheels.example:443" in found.hosts


def test_only_index_settings_are_taken_from_uvs_and_npms_files(tmp_path):
    uv = 'cache-dir = "/elsewhere"\n[[index]]\nurl = "http://wheels.example:81/x"\ndefault = true'
    npm = "prefix=/elsewhere\n@a:registry=https://js.example/\n//js.example/:_authToken=${TOKEN}"
    write(tmp_path, {".config/uv/uv.toml": uv, ".npmrc": npm})
    found = read_index_settings({"HOME": str(tmp_path), "TOKEN": "dummy", "UV_PUBLISH_TOKEN": "x"})
    assert tomllib.loads(found.home_files[".config/uv/uv.toml"].decode())["index"] == [
        {"url": "http://wheels.example:81/x", "default": True}
    ]
    assert b"elsewhere" not in b"".join(found.home_files.values())
    assert found.home_files[".npmrc"].endswith(b"_authToken=dummy\n")
    assert {"wheels.example:81", "js.example:443"} <= found.hosts
    assert "UV_PUBLISH_TOKEN" not in found.variables


def test_index_passwords_reach_install_steps_alone_and_never_their_output(
    monkeypatch, tmp_path, shell
):
    write(tmp_path, {".npmrc": "//js.example/:_authToken=dummy-token"})
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("UV_DEFAULT_INDEX", "https://me:dummy-password@wheels.example/simple")
    sandbox, script = open_sandbox(Settings()), "printenv UV_DEFAULT_INDEX; tail -1 ~/.npmrc"
    assert shell(sandbox, script, network=True).stdout.split() == [
        b"https://me:[hidden]@wheels.example/simple",
        b"//js.example/:_authToken=[hidden]",
    ]
    assert shell(sandbox, script).stdout == b""
