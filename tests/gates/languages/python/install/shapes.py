"""One small repository for each way in which Python projects are found."""

import io
import zipfile
from dataclasses import dataclass, field

from tests.repos import make_change, source

BEFORE = "def fee(total):\n    return 0 if total > 50 else 5\n"
AFTER = BEFORE.replace(">", ">=")


@dataclass(frozen=True)
class Shape:
    """The change makes 50 free of the fee. `proof` is what the new test also needs to be true."""

    files: dict = field(default_factory=dict)
    module: str = "shop/fees.py"
    name: str = "shop.fees"
    tests: str = "tests"
    proof: str = ""
    candidate: str = ""
    head: dict = field(default_factory=dict)
    config: dict = field(default_factory=dict)

    def build(self, folder):
        base = {self.module: BEFORE, f"{self.tests}/test_fees.py": self._test("small", 10, 5)}
        if self.module.endswith("/fees.py"):
            base[self.module.replace("fees.py", "__init__.py")] = ""
        base = {name: text for name, text in (base | self.files).items() if text is not None}
        return make_change(folder, base, {self.module: AFTER} | self.head)

    @property
    def new_test(self):
        return source(self.candidate) or self._test("threshold", 50, 0, self.proof)

    def _test(self, name, total, expected, proof=""):
        steps = "".join(f"    {line}\n" for line in source(proof).splitlines())
        body = f"{steps}    assert fee({total}) == {expected}\n"
        return f"from {self.name} import fee\n\n\ndef test_{name}():\n{body}"


def project(rest="", name="shop", backend="flit_core.buildapi"):
    return (
        f'[build-system]\nrequires = ["{backend.split(".")[0]}"]\nbuild-backend = "{backend}"\n'
        f'[project]\nname = "{name}"\nversion = "1.2"\ndescription = ""\n{source(rest)}'
    )


def wheel(name, version="1.0", requires=(), code="VALUE = 1\n"):
    record = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {line}\n" for line in requires)
    members = {
        f"{name}/__init__.py": code,
        f"{record}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{record}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{record}/RECORD": "",
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in members.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return packed.getvalue()


def has(name, version):
    return (
        f"import importlib.metadata\nassert importlib.metadata.version({name!r}) == {version!r}\n"
    )


def pytest_options(settings):
    return Shape({"pytest.ini": f"[pytest]\npythonpath = .\n{settings}\n"})


LOCKED_SIX = '[[package]]\nname = "six"\nversion = "1.15.0"\n'
IN_SRC = "src/shop/fees.py"
DJANGO = {
    "requirements.txt": "django\n",
    "manage.py": 'import os\n\nos.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"\n',
    "config/__init__.py": "",
    "config/settings.py": """
        SECRET_KEY = "dummy"
        INSTALLED_APPS = ["shop"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db.sqlite3"}}
    """,
    "shop/models.py": """
        from django.db import models


        class Order(models.Model):
            total = models.IntegerField()
    """,
    "shop/test_fees.py": None,
    "shop/tests.py": """
        from django.test import TestCase

        from shop.fees import fee
        from shop.models import Order


        class FeeTest(TestCase):
            def test_small(self):
                self.assertEqual(fee(Order.objects.create(total=10).total), 5)
    """,
}
NEEDS_REDIS = {
    "requirements.txt": "redis\n",
    "tests/conftest.py": "import redis\n\nredis.Redis(retry=None).ping()\n",
}

SHAPES = {
    "flat, declaring nothing": Shape(),
    "a single module": Shape(module="fees.py", name="fees", tests="."),
    "a package named bot": Shape(module="bot/fees.py", name="bot.fees"),
    "a package named handlers, in src": Shape(
        {"pyproject.toml": project(name="handlers")}, "src/handlers/fees.py", "handlers.fees"
    ),
    "src, with a script": Shape(
        {
            "pyproject.toml": project('scripts.shop = "shop.cli:main"'),
            "src/shop/cli.py": "from shop.fees import fee\n\n\ndef main():\n    print(fee(50))\n",
        },
        IN_SRC,
        proof='import subprocess\nassert subprocess.check_output(["shop"]) == b"0\\n"',
    ),
    "a namespace package": Shape(
        {"pyproject.toml": project(backend="setuptools.build_meta")},
        "src/acme/shop/fees.py",
        "acme.shop.fees",
    ),
    "a uv workspace": Shape(
        {
            "pyproject.toml": """
                [dependency-groups]
                dev = ["pytest", "six", "sphinx"]
                [tool.uv]
                required-version = "==0.7.0"
                workspace.members = ["packages/*"]
                sources.rates = { workspace = true }
            """,
            "uv.lock": LOCKED_SIX + 'source = { registry = "https://index.example/simple" }\n',
            "packages/shop/pyproject.toml": project('dependencies = ["rates"]', backend="uv_build"),
            "packages/rates/pyproject.toml": project(name="rates", backend="uv_build"),
            "packages/rates/src/rates/__init__.py": "",
        },
        f"packages/shop/{IN_SRC}",
        tests="packages/shop/tests",
        proof="import rates\n" + has("six", "1.15.0"),
    ),
    "packages that share a suite": Shape(
        {"libs/shop/pyproject.toml": project()}, "libs/shop/shop/fees.py"
    ),
    "an application in a folder": Shape(
        {"backend/requirements.txt": "six==1.15.0\n"},
        "backend/shop/fees.py",
        tests="backend/tests",
        proof=has("six", "1.15.0"),
    ),
    "Poetry": Shape(
        {
            "pyproject.toml": """
                [build-system]
                requires = ["poetry-core"]
                build-backend = "poetry.core.masonry.api"
                [tool.poetry]
                name = "shop"
                version = "1.2"
                dependencies = { python = "^3.9", six = "^1.10" }
                group.test.dependencies = { pytest = "*", wcwidth = "0.2.6" }
            """,
            "poetry.lock": LOCKED_SIX,
        },
        proof=has("six", "1.15.0") + has("wcwidth", "0.2.6") + has("shop", "1.2"),
    ),
    "PDM": Shape(
        {
            "pyproject.toml": project(
                '[tool.pdm.dev-dependencies]\ntest = ["six"]', backend="pdm.backend"
            ).replace('["pdm"]', '["pdm-backend"]'),
            "pdm.lock": LOCKED_SIX,
        },
        IN_SRC,
        proof=has("six", "1.15.0") + has("shop", "1.2"),
    ),
    "Hatch, with a version from tags": Shape(
        {
            "pyproject.toml": """
                [build-system]
                requires = ["hatchling", "hatch-vcs"]
                build-backend = "hatchling.build"
                [project]
                name = "shop"
                dynamic = ["version"]
                [tool.hatch]
                version.source = "vcs"
                build.hooks.vcs.version-file = "src/shop/_version.py"
                envs.hatch-test.extra-dependencies = ["six==1.15.0"]
            """,
            "src/shop/__init__.py": "from shop._version import __version__\n",
        },
        IN_SRC,
        proof=has("six", "1.15.0"),
    ),
    "setuptools, computing its dependencies": Shape(
        {
            "setup.py": """
                from setuptools import setup

                setup(
                    name="shop",
                    package_dir={"": "lib"},
                    packages=["shop"],
                    install_requires="six==1.15.0".split(),
                    extras_require=dict(test=["wcwidth==0.2.6"]),
                )
            """
        },
        "lib/shop/fees.py",
        proof=has("six", "1.15.0") + has("wcwidth", "0.2.6"),
    ),
    "pkg_resources, with setuptools unpinned": Shape(
        {"requirements.txt": "setuptools\n", "shop/__init__.py": "import pkg_resources\n"}
    ),
    "a dependency that imports pkg_resources": Shape(
        {
            "requirements.txt": "./rates-1.0-py3-none-any.whl\n",
            "rates-1.0-py3-none-any.whl": wheel("rates", code="import pkg_resources\n"),
        },
        proof="import rates\n",
    ),
    "requirements files": Shape(
        {
            "requirements/base.txt": "-c pins.txt\nsix # old\n./lib/rates-1.0-py3-none-any.whl\n",
            "requirements/pins.txt": "six==1.15.0\n",
            "requirements/test.txt": "-r base.txt\r\npytest\r\n".encode("utf-16"),
            "lib/rates-1.0-py3-none-any.whl": wheel("rates"),
        },
        proof=has("six", "1.15.0") + has("rates", "1.0"),
    ),
    "Pipenv": Shape(
        {
            "Pipfile": '[packages]\nsix = "*"\n',
            "Pipfile.lock": '{"default": {"six": {"version": "==1.15.0"}}}',
        },
        proof=has("six", "1.15.0"),
    ),
    "tox": Shape(
        {
            "tox.ini": """
                [testenv]
                deps =
                    six==1.15.0
                    py27: no-such-package
                setenv = SHOP_DATA = {toxinidir}/tox.ini
                commands = pytest {posargs}
            """
        },
        proof=has("six", "1.15.0") + "import os\nassert os.path.exists(os.environ['SHOP_DATA'])",
    ),
    "unittest": Shape(
        {
            "tests/__init__.py": "",
            "tests/test_fees.py": """
                import unittest

                from shop.fees import fee


                class FeeTest(unittest.TestCase):
                    def test_small(self):
                        self.assertEqual(fee(10), 5)
            """,
        },
        candidate="""
            import unittest

            from shop.fees import fee


            class ThresholdTest(unittest.TestCase):
                def test_threshold(self):
                    self.assertEqual(fee(50), 0)
        """,
    ),
    "asyncio": Shape(
        {"pytest.ini": "[pytest]\nasyncio_mode = auto\n"},
        candidate="""
            import asyncio

            from shop.fees import fee


            async def test_threshold():
                assert await asyncio.sleep(0, fee(50)) == 0
        """,
    ),
    "Django on SQLite": Shape(
        DJANGO,
        tests="shop",
        candidate=DJANGO["shop/tests.py"].replace("10).total), 5", "50).total), 0"),
    ),
    "a coverage floor": pytest_options("addopts = --cov=shop --cov-fail-under=100"),
    "xdist": pytest_options("addopts = -n 2"),
    "random order": pytest_options("addopts = --randomly-dont-reset-seed"),
    "warnings as errors": pytest_options("addopts = -W error --import-mode=importlib"),
    "a suite that is partly red": Shape(
        {
            "tests/test_red.py": "import shop.fees\ndef test_red(): assert shop.fees.fee(1) == 9",
            "tests/test_broken.py": "import no_such_module\n",
        }
    ),
    "a suite that needs Redis": Shape(
        NEEDS_REDIS,
        config={"services": "redis-server --daemonize yes --dir /tmp"},
    ),
    "no tests at all": Shape({"tests/test_fees.py": None}),
    "a setup command": Shape(
        {"shop/__init__.py": "from shop import made\n"},
        proof=has("six", "1.15.0") + has("wcwidth", "0.2.6"),
        config={
            "setup": "pip install six==1.15.0; uv pip install wcwidth==0.2.6; touch shop/made.py"
        },
    ),
    "CRLF and a byte-order mark": Shape(
        {"shop/fees.py": BEFORE.replace("\n", "\r\n").encode("utf-8-sig")},
        head={"shop/fees.py": AFTER.replace("\n", "\r\n").encode("utf-8-sig")},
    ),
    "a declared encoding": Shape(
        {"shop/fees.py": f"# coding: latin-1\nUNIT = 'ö'\n{BEFORE}".encode("latin-1")},
        head={"shop/fees.py": f"# coding: latin-1\nUNIT = 'ö'\n{AFTER}".encode("latin-1")},
    ),
    "spaces and accents in paths": Shape(
        {"größe shop/pyproject.toml": project(), "größe shop/shop/__init__.py": ""},
        "größe shop/shop/gebühr.py",
        "shop.gebühr",
        tests="größe shop/tests",
    ),
    "a rename, a deletion, a binary and a generated file": Shape(
        {"shop/old.py": "A = 1\n" * 9, "shop/gone.py": "B = 1\n", "shop/logo.png": b"\0\1"},
        head={
            "shop/old.py": None,
            "shop/new.py": "A = 1\n" * 9,
            "shop/gone.py": None,
            "shop/logo.png": b"\0\2",
            "shop/api_pb2.py": "C = 1\n",
        },
    ),
}
