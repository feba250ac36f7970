"""The operator's package indexes and certificates, which install steps alone are given."""

import configparser
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from gates.sandbox.command import Completed

_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "SSL_CLIENT_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT"),
)
_PASSED = re.compile(
    r"""UV_(INDEX|INDEX_\w+|DEFAULT_INDEX|EXTRA_INDEX_URL|FIND_LINKS|NO_INDEX|INSECURE_HOST
        |NATIVE_TLS|SYSTEM_CERTS|HTTP_TIMEOUT|HTTP_RETRIES|EXCLUDE_NEWER|PYTHON_INSTALL_MIRROR
        |PYTHON_DOWNLOADS)
    |PIP_(INDEX_URL|EXTRA_INDEX_URL|FIND_LINKS|NO_INDEX|TRUSTED_HOST|DEFAULT_TIMEOUT)
    |(?i:p?npm_config_(registry|@.+:registry|cafile|ca|strict[-_]ssl|//.+))
    |YARN_(REGISTRY|NPM_REGISTRY_SERVER|HTTPS_CA_FILE_PATH)|COREPACK_NPM_REGISTRY""",
    re.VERBOSE,
)
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_NPMRC_LINE = re.compile(r"\s*(registry|@[^=]+:registry|cafile|ca(\[])?|strict-ssl|//[^=]+)\s*=")
# uv reads none of pip's settings, so each is also given under uv's name.
_UV_NAMES = {
    "PIP_INDEX_URL": "UV_DEFAULT_INDEX",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
    "PIP_FIND_LINKS": "UV_FIND_LINKS",
    "PIP_CERT": "SSL_CERT_FILE",
    "PIP_DEFAULT_TIMEOUT": "UV_HTTP_TIMEOUT",
}
_URL = re.compile(r"https?://[^\s\"',]+")


@dataclass(frozen=True)
class IndexSettings:
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    proxy_variables: dict[str, str] = field(default_factory=dict, repr=False)
    home_files: dict[str, bytes] = field(default_factory=dict, repr=False)
    paths: tuple[Path, ...] = ()  # certificates and folders of wheels

    def _urls(self) -> list[str]:
        files = (content.decode(errors="replace") for content in self.home_files.values())
        lines = [line for text in files for line in text.splitlines()]
        settings = [line for line in lines if not line.lstrip().startswith(("#", ";"))]
        return _URL.findall(" ".join([*self.variables.values(), *settings]))

    @property
    def hosts(self) -> frozenset[str]:
        """Each configured index, as `host:port`."""
        found = set()
        for url in self._urls():
            with suppress(ValueError):
                parts = urlsplit(url)
                host = f"[{parts.hostname}]" if ":" in (parts.hostname or "") else parts.hostname
                found.add(f"{host}:{parts.port or (443 if parts.scheme == 'https' else 80)}")
        return frozenset(found)

    def hide_secrets(self, done: Completed) -> Completed:
        """What an install step prints may be shown on a pull request."""
        out, err = done.stdout, done.stderr
        for secret in sorted(self._secrets(), key=len, reverse=True):
            out, err = (text.replace(os.fsencode(secret), b"[hidden]") for text in (out, err))
        return replace(done, stdout=out, stderr=err)

    def _secrets(self) -> frozenset[str]:
        found = {
            value
            for name, value in self.variables.items()
            if re.search("password|_auth", name, re.IGNORECASE)
        }
        for url in self._urls():
            if login := re.match(r"\w+://([^/]+)@", url):
                found.add(login[1].rpartition(":")[2])
        npmrc = self.home_files.get(".npmrc", b"").decode(errors="replace")
        found.update(re.findall(r":_(?:auth|authToken|password)\s*=\s*\"?([^\s\"]+)", npmrc))
        return frozenset(secret for secret in found if len(secret) >= 6)


def read_index_settings(environ: Mapping[str, str] = os.environ) -> IndexSettings:
    home = Path(environ.get("HOME", "/nonexistent"))
    config = Path(environ.get("XDG_CONFIG_HOME") or home / ".config")
    variables = dict(_pip_files(environ, home, config)) | {
        name: value
        for name, value in environ.items()
        if value and (name in _CERTIFICATES or _PASSED.fullmatch(name))
    }
    files = {".config/uv/uv.toml": _uv_file(environ, config), ".npmrc": _npmrc(environ, home)}
    uv_has_index = "UV_INDEX_URL" in variables or b"index" in files[".config/uv/uv.toml"]
    for pip_name, uv_name in _UV_NAMES.items():
        if pip_name in variables and not (uv_name == "UV_DEFAULT_INDEX" and uv_has_index):
            separator = "," if uv_name == "UV_FIND_LINKS" else " "
            value = variables[pip_name]
            words = [value] if pip_name == "PIP_CERT" else value.split()
            # pip passes over a folder of wheels that is missing, where uv would stop.
            kept = [w for w in words if not w.startswith("/") or os.access(w, os.R_OK)]
            if kept:
                variables.setdefault(uv_name, separator.join(kept))
    # From version 11 on, pnpm reads none of npm's variables.
    for name, value in list(variables.items()):
        twin = f"p{name.lower()}"
        if re.fullmatch(r"npm_\w+", name.lower()) and twin not in map(str.lower, variables):
            variables[twin] = value
    if "SSL_CERT_FILE" not in variables and "UV_NATIVE_TLS" not in variables:
        variables.setdefault("UV_SYSTEM_CERTS", "1")
    proxies = {name: value for name, value in environ.items() if name.lower() in _PROXIES}
    home_files = {name: content for name, content in files.items() if content}
    return IndexSettings(variables, proxies, home_files, _paths(variables, home_files))


def _text(path: Path | str) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def _pip_files(environ: Mapping[str, str], home: Path, config: Path) -> Iterator[tuple[str, str]]:
    system = ("/etc/xdg/pip/pip.conf", "/etc/pip.conf")
    own = (home / ".pip/pip.conf", config / "pip/pip.conf", environ.get("PIP_CONFIG_FILE", ""))
    for path in (*system, *own):
        parser = configparser.RawConfigParser(strict=False)
        with suppress(configparser.Error):
            parser.read_string(_text(path))
        for section in filter(parser.has_section, ("global", "install")):
            for key, value in parser.items(section):
                name = "PIP_" + key.upper().replace("-", "_")
                if name == "PIP_CERT" or _PASSED.fullmatch(name):
                    yield name, value.strip()


def _uv_file(environ: Mapping[str, str], config: Path) -> bytes:
    """Only where packages come from: a cache folder or the like would not exist in the sandbox."""
    settings: dict[str, object] = {}
    for path in ("/etc/uv/uv.toml", config / "uv/uv.toml", environ.get("UV_CONFIG_FILE", "")):
        with suppress(tomllib.TOMLDecodeError):
            found = tomllib.loads(_text(path))
            settings |= found.get("pip", {}) | found
    wanted = re.compile(r".*index.*|find-links|allow-insecure-host|exclude-newer|.*-mirror")
    return to_toml({key: value for key, value in settings.items() if wanted.match(key)})


def to_toml(document: Mapping[str, object]) -> bytes:
    return "".join(f"{_toml(key)} = {_toml(value)}\n" for key, value in document.items()).encode()


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, default=str, ensure_ascii=False)


def _npmrc(environ: Mapping[str, str], home: Path) -> bytes:
    own = environ.get("NPM_CONFIG_USERCONFIG") or environ.get("npm_config_userconfig")
    paths = ("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", own or home / ".npmrc")
    lines = [line for path in paths for line in _text(path).splitlines() if _NPMRC_LINE.match(line)]
    text = "".join(f"{line}\n" for line in lines)
    return re.sub(r"\$\{(\w+)\??}", lambda name: environ.get(name[1], ""), text).encode()


def _paths(variables: Mapping[str, str], home_files: Mapping[str, bytes]) -> tuple[Path, ...]:
    words = [variables[name] for name in _CERTIFICATES if name in variables]
    words += variables.get("SSL_CERT_DIR", "").split(":")
    located = re.compile("INDEX(_URL)?$|FIND_LINKS|MIRROR|CAFILE|CA_FILE", re.IGNORECASE)
    texts = [value for name, value in variables.items() if located.search(name)]
    texts.append(home_files.get(".config/uv/uv.toml", b"").decode())
    texts += re.findall(r"cafile\s*=(.*)", home_files.get(".npmrc", b"").decode())
    for text in texts:
        words += re.split(r"""[\s,="'\[\]]+""", text.replace("file://", ""))
    paths = {Path(word) for word in words if word.startswith("/") and word.strip("/")}
    return tuple(sorted(path for path in paths if os.access(path, os.R_OK)))
