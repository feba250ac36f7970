"""Projects whose tests need a server, with no config."""

import pytest

from gates.languages.servers.programs import program_of
from tests.reviews import gate, gates_by_test

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not program_of("PostgreSQL"), reason="PostgreSQL is not installed"),
]

SAVE = 'def save(db, total):\n    db.execute("insert into orders values (%%s)", [%s])\n'
APP = {
    "requirements.txt": "pytest\npsycopg[binary]\n",
    "orders.py": SAVE % "total",
    "migrate.py": """
        import os

        import psycopg

        with psycopg.connect(os.environ["DATABASE_URL"]) as db:
            db.execute("create table orders (total int)")
    """,
    "conftest.py": """
        import os

        import psycopg
        import pytest


        @pytest.fixture
        def db():
            with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as connection:
                yield connection
    """,
    ".github/workflows/ci.yml": """
        jobs:
          test:
            services:
              db:
                image: postgres
                env: {POSTGRES_USER: shop, POSTGRES_DB: orders}
            env: {DATABASE_URL: "postgresql://shop:dummy@db/orders"}
            steps:
              - run: pip install -r requirements.txt
              - run: python migrate.py
              - run: pytest
    """,
}
# It leaves its row behind, so it passes a second time only if the database was put back.
NEVER_NEGATIVE = """
    from orders import save


    def test_a_negative_total_is_stored_as_zero(db):
        save(db, -3)
        assert db.execute("select total from orders").fetchall() == [(0,)]
"""
HEAD = {"orders.py": SAVE % "max(total, 0)"}


def test_postgresql_is_started_migrated_and_restored_as_the_ci_says(tmp_path, data_dir):
    result = gate(tmp_path, data_dir, {"test_new.py": NEVER_NEGATIVE}, base=APP, head=HEAD)

    assert set(gates_by_test(result).values()) == {None}


def test_a_server_that_only_the_errors_name_is_started_too(tmp_path, data_dir):
    conftest = """
        import psycopg
        import pytest


        @pytest.fixture
        def db():
            with psycopg.connect("postgresql://shop@localhost/orders") as connection:
                connection.execute("create temporary table orders (total int)")
                yield connection
    """
    existing = "def test_empty(db):\n    assert not db.execute('table orders').fetchall()\n"
    base = {name: APP[name] for name in ("requirements.txt", "orders.py")}
    base |= {"conftest.py": conftest, "test_orders.py": existing}

    result = gate(tmp_path, data_dir, {"test_new.py": NEVER_NEGATIVE}, base=base, head=HEAD)

    assert set(gates_by_test(result).values()) == {None}
