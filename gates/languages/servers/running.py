"""Starts a package's servers beside its tests, with the data and files that its CI prepares.

These are made once for the head and once for the base. Every later sandbox starts from a copy.
"""

import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gates.ci.choosing import NODE_MANAGERS, SKIPPED_PROGRAMS, TestJob, passed_on
from gates.ci.commands import ENVIRONMENT_MANAGERS, VALUED_OPTIONS
from gates.ci.job import Database, Server, Step
from gates.contract.language import Project
from gates.errors import SetupError
from gates.languages.servers.programs import program_of
from gates.languages.servers.wanted import mended
from gates.sandbox.command import TREE, Command, Completed
from gates.sandbox.output import read_regular
from gates.sandbox.services import check_services, with_services
from gates.sandbox.threads import command_threads
from gates.values import Overlay

_DATA = "/tmp/testwright-servers"
_SECONDS_PER_STEP = 300
# The data is thrown away, so none of it has to survive a crash.
_POSTGRES_OPTIONS = (
    "-k /tmp -c fsync=off -c full_page_writes=off -c synchronous_commit=off -c autovacuum=off "
    "-c shared_buffers=32MB"
)
_NO_REPOSITORY = re.compile(r"not a git repository|InvalidGitRepository", re.IGNORECASE)
# A CI's checkout has no history either. Nothing of the real repository is shown.
_ONE_COMMIT = (
    "git init -q --template= -b main && git add -A && "
    "git -c user.name=Sandbox -c user.email=sandbox@localhost -c gc.auto=0 commit -qm Checkout"
)
_WRITTEN = (
    r"find . -mindepth 1 \( -name node_modules -o -name __pycache__ \) -prune"
    " -o -cnewer /tmp/before -print0"
)


class Servers:
    def __init__(self, project: Project, job: TestJob | None, like: Command) -> None:
        """The CI's steps run with the folders and variables of the command that they are `like`."""
        self._project, self._like = project, like
        self._servers = {server.name: server for server in job.servers} if job else {}
        self._steps = job.preparation if job else ()
        self._needs_git = False
        self._states = self._make_states()

    @property
    def differs_on_base(self) -> bool:
        return True in self._states

    @property
    def failed_steps(self) -> Iterator[str]:
        for number, step in enumerate(self._steps):
            if (said := read_regular(self._states[False], f"failed-{number}", 10**6)) is not None:
                ends = (
                    t.strip().rpartition("\n")[2]
                    for t in (step.script, said.decode(errors="replace"))
                )
                quoted = (end[:200].replace("`", "'") for end in ends)
                yield "The CI step `{}` failed here: `{}`".format(*quoted)

    def mend(self, errors: str) -> bool:
        """Adds what the errors show to be missing. False if that is nothing."""
        project = self._project
        wanted = self._servers if project.options.services else mended(self._servers, errors)
        needs_git = self._needs_git or bool(_NO_REPOSITORY.search(errors))
        if (wanted, needs_git) == (self._servers, self._needs_git) or not project.sandbox.isolates:
            return False
        self._servers, self._needs_git = wanted, needs_git
        self._states = self._make_states()
        return True

    def run(self, command: Command, *, on_base: bool = False) -> Completed:
        """Starts the servers, and the repository's own `services`, in the command's sandbox."""
        argv = with_services(command.argv, self._project.options.services)
        if state := self._states.get(on_base, self._states.get(False)):
            restore = [f"mkdir {_DATA}", f'tar -xf "{state}/servers.tar" -C {_DATA}']
            restore.append(f'tar -xf "{state}/tree.tar" -C {TREE}')
            argv = with_services(argv, "\n".join([*restore, *self._starts()]))
            variables = {"TESTWRIGHT_SERVER_DATA": f"{state}/data.sh"} if self._servers else {}
            command = replace(
                command, read_only=[*command.read_only, state], env={**command.env, **variables}
            )
        done = self._project.sandbox.run(self._with_servers(replace(command, argv=argv)))
        check_services(done, own=bool(self._project.options.services))
        return done

    def _with_servers(self, command: Command) -> Command:
        variables = dict(command.env)
        if postgres := self._servers.get(Database.POSTGRES):
            port, folders = str(postgres.port), (variables.get("PATH"), _program(postgres).parent)
            variables = {"PGHOST": "/tmp", "PGPORT": port, **variables}
            variables["PATH"] = ":".join(map(str, filter(None, folders)))
            variables["TESTWRIGHT_POSTGRES_PORT"] = port
        if redis := self._servers.get(Database.REDIS):
            variables["TESTWRIGHT_REDIS_PORT"] = str(redis.port)
            variables["TESTWRIGHT_REDIS_CLIENT"] = str(_program(redis)).replace("-server", "-cli")
            if password := redis.variables.get("REDIS_PASSWORD"):
                variables["REDISCLI_AUTH"] = password
        return replace(command, env=variables, hosts=[s.host for s in self._servers.values()])

    def _starts(self) -> Iterator[str]:
        if postgres := self._servers.get(Database.POSTGRES):
            options = f"-o '{_POSTGRES_OPTIONS} -p {postgres.port}' -l {_DATA}/postgres.log"
            yield f"pg_ctl start -w -D {_DATA}/postgres {options}"
        if redis := self._servers.get(Database.REDIS):
            options = f"--port {redis.port} --dir {_DATA} --pidfile {_DATA}/redis.pid"
            secret = f"--requirepass {shlex.quote(redis.variables.get('REDIS_PASSWORD', ''))}"
            yield f"{_program(redis)} --daemonize yes --save 3600 1 {options} {secret}"
            ping = f"$TESTWRIGHT_REDIS_CLIENT -p {redis.port} ping | grep -q PONG"
            yield f"timeout 20 sh -c 'until {ping}; do sleep 0.01; done'"

    def _make_states(self) -> dict[bool, Path]:
        """By whether it is the base's."""
        is_needed = self._steps or self._servers or self._needs_git
        overlays: dict[bool, Overlay] = {False: {}} if is_needed else {}
        if self._steps and self._project.base:
            overlays[True] = self._project.base
        with command_threads(2) as pool:
            return dict(zip(overlays, pool.map(self._make_state, overlays.values()), strict=True))

    def _make_state(self, overlay: Overlay) -> Path:
        state = Path(tempfile.mkdtemp(dir=self._project.workspace.scratch)).resolve()
        for script in ("stand_in.sh", "data.sh"):
            shutil.copyfile(Path(__file__).with_name(script), state / script).chmod(0o755)
        (state / "bin").mkdir()
        wrappers = ("sudo", "python", "python3", *ENVIRONMENT_MANAGERS, *NODE_MANAGERS)
        for name in (*SKIPPED_PROGRAMS, *wrappers):
            (state / "bin" / name).symlink_to("../stand_in.sh")
        variables = {
            "TESTWRIGHT_SKIPPED": " ".join(SKIPPED_PROGRAMS),
            "TESTWRIGHT_VALUED": " ".join(VALUED_OPTIONS),
            "GITHUB_WORKSPACE": TREE,
            "GITHUB_ENV": "/dev/null",
            "GITHUB_PATH": "/dev/null",
        }
        command = replace(
            self._like,
            argv=["/bin/sh", "-ec", "\n".join(self._making(state))],
            cwd=".",
            overlay=overlay,
            writable=[state],
            env={**variables, **self._like.env},
            timeout=_SECONDS_PER_STEP * (len(self._steps) + 1),
        )
        if not (done := self._project.sandbox.run(self._with_servers(command))).ok:
            cause = "the servers that they need did not start. Start them with `services`"
            raise SetupError("Preparing the tests", cause, output=done.tail())
        return state

    def _making(self, state: Path) -> Iterator[str]:
        yield f"mkdir {_DATA}; touch /tmp/before; sleep 0.02"
        yield from [_ONE_COMMIT] * self._needs_git
        if postgres := self._servers.get(Database.POSTGRES):
            yield f"initdb -N -A trust -U postgres -E UTF8 --wal-segsize=1 {_DATA}/postgres"
        yield from self._starts()
        yield from _accounts(postgres) if postgres else ()
        for number, step in enumerate(self._steps):
            log = shlex.quote(f"{state}/failed-{number}")
            yield f"({self._shell_line(step, state)}) > {log} 2>&1 < /dev/null && rm {log}"
        if postgres:
            yield f"pg_ctl stop -w -m fast -D {_DATA}/postgres"
        if Database.REDIS in self._servers:
            pid = f"{_DATA}/redis.pid"
            yield f"kill $(cat {pid}); while [ -e {pid} ]; do sleep 0.01; done"
        yield f'tar -cf "{state}/servers.tar" -C {_DATA} .'
        yield f'{_WRITTEN} | tar -cf "{state}/tree.tar" --no-recursion --null -T -'

    def _shell_line(self, step: Step, state: Path) -> str:
        """A line that fails does not end its step, since it may only have lacked the network."""
        variables = passed_on(step.variables) | self._project.options.env
        words = ["env", *(f"{name}={value}" for name, value in variables.items())]
        words += ["timeout", str(_SECONDS_PER_STEP), "bash", "-c", step.script]
        exports = f'export PATH="{state}/bin:$PATH" PGUSER=postgres'
        return f"{exports}; cd {shlex.quote(step.folder)} && {shlex.join(words)}"


def _program(server: Server) -> Path:
    return program_of(server.name) or Path()


def _accounts(server: Server) -> Iterator[str]:
    """As the official image makes them. Any password is accepted."""
    user = server.variables.get("POSTGRES_USER") or "postgres"
    database = server.variables.get("POSTGRES_DB") or user
    own = f"-h /tmp -p {server.port} -U postgres"
    for name in sorted({user, "sandbox"} - {"postgres"}):
        yield f"createuser {own} --superuser -- {shlex.quote(name)}"
    if database != "postgres":
        yield f"createdb {own} -- {shlex.quote(database)}"
