"""The little of this machine that a sandbox sees."""

from collections.abc import Sequence
from pathlib import Path

HOME = "/sandbox/home"
USER_ID = 1000
VARIABLES = {
    "PATH": "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin",
    "HOME": HOME,
    "TMPDIR": "/tmp",
    "LANG": "C.UTF-8",
    "USER": "sandbox",
}
FILES = {
    "/etc/passwd": (
        f"root:x:0:0::/root:/bin/sh\nsandbox:x:{USER_ID}:{USER_ID}:Sandbox:{HOME}:/bin/sh\n"
    ),
    "/etc/group": f"root:x:0:\nsandbox:x:{USER_ID}:\n",
    "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "/etc/host.conf": "multi on\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}
_PROGRAMS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_PUBLIC_SETTINGS = (
    *("alternatives", "ld.so.cache", "os-release", "mime.types", "protocols", "services", "fonts"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/tls/certs", "pki/tls/cert.pem", "pki/ca-trust"),
)
# Where applications and their settings are commonly put, among the programs.
_PRIVATE = ("/usr/src", "/usr/etc", "/usr/local/etc", "/usr/local/src", "/usr/local/var")


class System:
    def __init__(self, private: Sequence[Path]) -> None:
        programs = [path for path in map(Path, _PROGRAMS) if path.exists()]
        settings = [path for name in _PUBLIC_SETTINGS if (path := Path("/etc", name)).exists()]
        self._shown = [*programs, *settings]
        self._hidden = [
            path
            for path in (*map(Path, _PRIVATE), *(path.resolve() for path in private))
            if path.is_dir() and _is_below(path, programs) and any(path.iterdir())
        ]
        self.programs: list[str] = []
        for path in programs:
            how = ("--symlink", path.readlink()) if path.is_symlink() else ("--ro-bind", path)
            self.programs += map(str, (*how, path))
        self.mounts = [*self.programs, "--symlink", "/usr/share/zoneinfo/UTC", "/etc/localtime"]
        for path in settings:
            self.mounts += ["--ro-bind", str(path), str(path)]
        for path in self._hidden:
            self.mounts += ["--size", "4096", "--tmpfs", str(path)]

    def shows(self, path: Path) -> bool:
        return _is_below(path, self._shown) and not _is_below(path, self._hidden)


def _is_below(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
