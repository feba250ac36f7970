"""The sandbox: each command runs in namespaces of its own, made by bubblewrap."""

import os
import resource
import shlex
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from gates.errors import SandboxError
from gates.sandbox import system
from gates.sandbox.addresses import Rules
from gates.sandbox.command import Command, Completed
from gates.sandbox.indexes import IndexSettings
from gates.sandbox.output import disk_use, temporary_folder, unlock_folders
from gates.sandbox.overlay import write_overlay
from gates.sandbox.privileges import FirstStage, Handover, SameUser
from gates.sandbox.process import run_process
from gates.sandbox.proxy import OPEN_SOCKET, PROXY_VARIABLES, Proxy
from gates.sandbox.watch import MEGABYTE, Watch

# The same in every command, so that paths in bytecode and other caches stay true.
REPO = "/sandbox/repo"
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    *("--uid", str(system.USER_ID), "--gid", str(system.USER_ID), "--hostname", "sandbox"),
    *("--die-with-parent", "--new-session", "--as-pid-1", "--clearenv"),
)
_MAX_PROCESSES = 1024
_MAX_OPEN_FILES = 8192
_COULD_NOT_START = 125


class Bubblewrap:
    isolates = True

    def __init__(
        self,
        bwrap: str,
        indexes: IndexSettings,
        rules: Rules,
        *,
        overlays: bool,
        private: Sequence[Path] = (),
    ) -> None:
        self.bwrap, self.overlays = bwrap, overlays
        self._indexes, self._rules = indexes, rules
        self._system = system.System(private)
        self._handover = Handover()

    def run(self, command: Command) -> Completed:
        proxy = Proxy(self._rules, self._indexes.proxy_variables)
        with ExitStack() as cleanup:
            staging = cleanup.enter_context(temporary_folder())
            as_root = os.geteuid() == 0
            user = FirstStage(self._handover, staging) if as_root else SameUser()
            launch = _Launch(user, self._system, cleanup)
            launch.mount_system(command.memory_mb, command.hosts)
            layered = self.overlays and not command.keep_writes
            launch.mount_tree(command, layered=layered)
            launch.lay_over(command, staging / "overlay")
            defaults, read_only = system.VARIABLES, [*command.read_only]
            if command.network:
                defaults = defaults | self._indexes.variables | PROXY_VARIABLES
                read_only += [*self._indexes.paths, launch.connect(proxy)]
                for name, content in self._indexes.home_files.items():
                    launch.add_file(f"{system.HOME}/{name}", content)
            launch.mount_folders(command, read_only)
            for name, value in command.variables(REPO, defaults).items():
                launch.options += ["--setenv", name, value]
            if not as_root:
                for folder in (*command.writable, *([command.tree] if command.keep_writes else [])):
                    cleanup.callback(unlock_folders, folder)
            info = launch.descriptor(b"")
            done = run_process(
                launch.argv(self.bwrap, command, info),
                # bubblewrap's own variables can be read from inside, whatever it clears.
                env={"PATH": system.VARIABLES["PATH"]},
                stdin=command.stdin,
                timeout=command.timeout,
                pass_fds=launch.descriptors,
                watch=Watch(info, command.memory_mb, REPO if layered else None),
            )
        if not command.network:
            return done
        refused = "".join(f"\ntestwright: {reason}" for reason in sorted(proxy.refusals))
        return self._indexes.hide_secrets(replace(done, stderr=done.stderr + refused.encode()))


class _Launch:
    """One command's options for bubblewrap, and the shell steps that prepare for it inside."""

    def __init__(
        self, user: FirstStage | SameUser, machine: system.System, cleanup: ExitStack
    ) -> None:
        self._user, self._machine, self._cleanup = user, machine, cleanup
        self.options = [*_ISOLATION]
        self.steps: list[str] = []
        self.descriptors: list[int] = []

    def descriptor(self, content: bytes) -> int:
        descriptor = os.memfd_create("testwright")
        self._cleanup.callback(os.close, descriptor)
        os.pwrite(descriptor, content, 0)
        self.descriptors.append(descriptor)
        return descriptor

    def add_file(self, path: str, content: bytes) -> None:
        self.options += ["--perms", "0644", "--file", str(self.descriptor(content)), path]

    def mount_system(self, memory_mb: int, hosts: Sequence[str]) -> None:
        self.options += [*self._machine.mounts, "--proc", "/proc", "--dev", "/dev"]
        for folder, megabytes in (("/dev/shm", 256), ("/tmp", memory_mb), (system.HOME, memory_mb)):
            self.options += ["--size", str(megabytes * MEGABYTE), "--tmpfs", folder]
        self.options += ["--symlink", "/tmp", "/var/tmp"]
        names = system.FILES["/etc/hosts"] + "".join(f"127.0.0.1 {host}\n" for host in hosts)
        for path, text in (system.FILES | {"/etc/hosts": names}).items():
            self.add_file(path, text.encode())

    def mount_tree(self, command: Command, *, layered: bool) -> None:
        tree = self._user.owned(command.tree.resolve())
        if command.keep_writes:
            self.options += ["--bind", tree, REPO]
        elif layered:
            self.options += ["--overlay-src", tree, "--tmp-overlay", REPO]
        else:
            size = disk_use(command.tree) + command.memory_mb * MEGABYTE
            self.options += ["--ro-bind", tree, "/sandbox/source"]
            self.options += ["--size", str(size), "--tmpfs", REPO]
            self.steps.append(f"cp -a /sandbox/source/. {REPO}")

    def lay_over(self, command: Command, folder: Path) -> None:
        """Copied from inside, where a link in the tree leads nowhere that matters."""
        if not command.overlay:
            return
        folder.mkdir()
        write_overlay(command.overlay, folder, modes_from=command.tree)
        parents = {parent for name in command.overlay for parent in Path(name).parents[:-1]}
        links = [parent for parent in parents if (command.tree / parent).is_symlink()]
        names = [f"{REPO}/{name}\0" for name in (*links, *command.overlay)]
        self.add_file("/sandbox/replaced", os.fsencode("".join(names)))
        self.options += ["--ro-bind", self._user.owned(folder), "/sandbox/overlay"]
        self.steps += ["xargs -0 rm -rf < /sandbox/replaced", f"cp -Rp /sandbox/overlay/. {REPO}"]

    def connect(self, proxy: Proxy) -> Path:
        """Returns the folder of our own Python, which opens the proxy's socket inside."""
        channel = self._cleanup.enter_context(proxy.serving())
        self.descriptors.append(channel)
        python = str(Path(getattr(sys, "_base_executable", sys.executable)).resolve())
        self.steps.append(shlex.join([python, "-I", "-S", "-c", OPEN_SOCKET, str(channel)]))
        return Path(sys.base_prefix).resolve()

    def mount_folders(self, command: Command, read_only: Sequence[Path]) -> None:
        writable = {path.absolute() for path in command.writable}
        shown = {path.absolute() for path in read_only}
        for path in sorted(writable | shown):
            source = path.resolve()
            for outer in (command.tree, *writable):
                if path.is_relative_to(outer) and not source.is_relative_to(outer.resolve()):
                    raise SandboxError(f"{path} is a link that leads out of {outer}. Remove it.")
            if not source.exists():
                raise SandboxError(f"{path} is missing, so the sandbox cannot show it.")
            if path in writable:
                self.options += ["--bind", self._user.owned(source), str(path)]
            elif not self._machine.shows(source) or not self._machine.shows(path):
                # A link among the system's files is there already, and needs only its target.
                linked = self._machine.shows(path) or not shown.isdisjoint(path.parents)
                place = source if linked else path
                self.options += ["--ro-bind", self._user.readable(source), str(place)]

    def argv(self, bwrap: str, command: Command, info: int) -> list[str]:
        options = [*self.options, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]
        # In a file, since any user of the machine can read a command line.
        packed = self.descriptor(b"".join(os.fsencode(option) + b"\0" for option in options))
        prepare = " && ".join([*self.steps, f"cd {shlex.quote(f'{REPO}/{command.cwd}')}"])
        # The shell stays as the first process, which reaps orphans and ignores their signals.
        script = f'{prepare} || exit {_COULD_NOT_START}; "$@"; exit $?'
        return [
            *self._user.launcher(bwrap),
            *("--args", str(packed), "--info-fd", str(info), "/bin/sh", "-c", script, "sandbox"),
            *("prlimit", *_limits(command.memory_mb), "--", *command.arguments(REPO)),
        ]


def _limits(memory_mb: int) -> list[str]:
    # Not the address space, of which Node reserves many gigabytes that it never uses.
    wanted = {
        "data": (resource.RLIMIT_DATA, memory_mb * MEGABYTE),
        "fsize": (resource.RLIMIT_FSIZE, memory_mb * MEGABYTE),
        "nproc": (resource.RLIMIT_NPROC, _MAX_PROCESSES),
        "nofile": (resource.RLIMIT_NOFILE, _MAX_OPEN_FILES),
        "core": (resource.RLIMIT_CORE, 0),
    }
    limits = []
    for name, (kind, value) in wanted.items():
        ceiling = resource.getrlimit(kind)[1]
        unlimited = ceiling == resource.RLIM_INFINITY
        limits.append(f"--{name}={value if unlimited else min(value, ceiling)}")
    return limits
