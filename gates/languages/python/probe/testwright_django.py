"""Runs a session inside `manage.py test`, and migrates each database only once in a review."""

from __future__ import annotations

import hashlib
import importlib
import importlib.util
import os
import runpy
import sqlite3
import subprocess
import sys
import traceback
import unittest
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from testwright_processes import Json


class ManagedTests:
    """The project's own runner sets everything up. Its one test is our whole session."""

    def __init__(self, folder: Path, words: list[str]) -> None:
        self.folder, self.words = folder, words
        self.excluded: set[str] = set()
        self.runner: Any = None
        self.postponed: dict[str, Json] = {}

    def run(self, work: Callable[[], object]) -> None:
        os.chdir(self.folder)
        words = self.words
        try:
            utils: Any = importlib.import_module("django.test.utils")
            usual = utils.get_runner
            utils.get_runner = lambda *given, **named: self._ours(usual(*given, **named), work)
            if words[0] == "-m":
                sys.argv, sys.path[0] = words[1:], str(Path.cwd())
                runpy.run_module(words[1], run_name="__main__")
            else:
                sys.argv, sys.path[0] = words, str(Path(words[0]).resolve().parent)
                runpy.run_path(str(Path(words[0]).absolute()), run_name="__main__")
        except SystemExit:
            pass
        except Exception:
            traceback.print_exc()

    def _ours(self, theirs: Any, work: Callable[[], object]) -> Any:
        managed = self

        class Runner(theirs):  # type: ignore[misc]
            def build_suite(self, *_: Any, **__: Any) -> unittest.TestSuite:
                managed.runner, self.parallel = super(), 1
                managed.excluded = getattr(self, "exclude_tags", set())
                return unittest.TestSuite([unittest.FunctionTestCase(work)])

            # Which databases are needed is known only once the tests have loaded.
            def setup_databases(self, **named: Any) -> list[Any]:
                managed.postponed["databases"] = named
                return []

            def run_checks(self, *_: Any, **__: Any) -> None:
                pass

            def run_tests(self, *given: Any, **named: Any) -> Any:
                if not hasattr(theirs, "build_suite"):
                    return work()  # This runner only hands over to another program.
                return super().run_tests(*given, **named)

        return Runner

    def _leaves_out(self, item: Any) -> bool:
        owners = (getattr(item, "cls", None), getattr(item, "function", None))
        return any(self.excluded & set(getattr(owner, "tags", ())) for owner in owners)

    def prepare(self, found: list[Any]) -> list[Any]:
        """Returns the tests that the project's runner would run, with their databases ready."""
        items = [item for item in found if not self._leaves_out(item)]
        if "databases" not in self.postponed:
            return items
        tests = [item.cls(item.name) for item in items if getattr(item, "cls", None)]
        needed = self.runner.get_databases(unittest.TestSuite(tests))
        named = {"aliases": needed}
        if "serialized_aliases" in self.postponed["databases"]:
            named["serialized_aliases"] = {alias for alias in needed if needed[alias]}
        self.runner.setup_databases(**named)
        self.runner.run_checks(needed)
        # Forks cannot share a connection. One to a database in memory stays open.
        importlib.import_module("django.db").connections.close_all()
        return items


def keep_migrated(folder: Path, session: Json, root: Path) -> None:
    """Makes Django restore a test database from `folder`, where the first migration saves it."""
    if "django.db" not in sys.modules:
        return
    creation = importlib.import_module("django.db.backends.base.creation").BaseDatabaseCreation
    command = importlib.import_module("django.core.management.commands.migrate").Command
    create, migrate = creation.create_test_db, command.handle
    watched = {root / path for path, lines in session["watch"].items() if lines}
    watched = watched if session["count_lines"] else set()

    def restore_or_migrate(self: Any, *given: Any, **options: Any) -> None:
        connection = importlib.import_module("django.db").connections[options["database"]]
        copy = {"sqlite": _copy_sqlite, "postgresql": _copy_postgres}.get(connection.vendor)
        if copy is _copy_postgres and "TESTWRIGHT_POSTGRES_PORT" not in os.environ:
            copy = None
        files = _schema_files()
        states = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        key = repr([connection.alias, connection.vendor, session["on_base"], states])
        saved = folder / hashlib.sha256(key.encode()).hexdigest()
        # A changed migration has to run where its lines are counted.
        is_counted = any(path.parent.name == "migrations" for path in watched.intersection(files))
        if copy and saved.exists() and not is_counted and copy(connection, saved, restore=True):
            return
        migrate(self, *given, **options)
        unfinished = saved.with_suffix(f".{os.urandom(8).hex()}")
        if copy and copy(connection, unfinished, restore=False):
            unfinished.replace(saved)

    def create_test_db(*given: Any, **named: Any) -> Any:
        command.handle = restore_or_migrate  # Only here, since a test may migrate on purpose.
        try:
            return create(*given, **named)
        finally:
            command.handle = migrate

    creation.create_test_db = create_test_db


def _schema_files() -> list[Path]:
    """Each application's migrations, or its models if it has none."""
    loader = importlib.import_module("django.db.migrations.loader").MigrationLoader
    files: set[Path] = set()
    for application in importlib.import_module("django.apps").apps.get_app_configs():
        name = loader.migrations_module(application.label)[0]
        try:
            spec = importlib.util.find_spec(name) if name else None
        except ImportError:
            spec = None
        if spec and spec.submodule_search_locations:
            files.update(*(Path(place).glob("*.*") for place in spec.submodule_search_locations))
        else:
            modules = (sys.modules.get(model.__module__) for model in application.get_models())
            files.update(Path(file) for m in modules if (file := getattr(m, "__file__", None)))
    return sorted(files)


def _copy_sqlite(connection: Any, file: Path, *, restore: bool) -> bool:
    connection.ensure_connection()
    if not isinstance(connection.connection, sqlite3.Connection):
        return False
    with closing(sqlite3.connect(file)) as saved:
        source, target = (
            (saved, connection.connection) if restore else (connection.connection, saved)
        )
        source.backup(target)
    return True


def _copy_postgres(connection: Any, file: Path, *, restore: bool) -> bool:
    program = ["psql", "-qX1", "-v", "ON_ERROR_STOP=1"] if restore else ["pg_dump"]
    server = ["-h", "/tmp", "-p", os.environ["TESTWRIGHT_POSTGRES_PORT"], "-U", "postgres"]
    argv = [*program, *server, "-f", str(file), "-d", connection.settings_dict["NAME"]]
    return subprocess.run(argv, capture_output=True, check=False).returncode == 0
