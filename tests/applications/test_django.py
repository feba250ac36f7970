"""Projects that are tested with `manage.py test`."""

import pytest

from tests.repos import source
from tests.reviews import gate, gates_by_test

pytestmark = pytest.mark.slow

MODELS = source("""
    from django.conf import settings
    from django.db import models


    class Order(models.Model):
        total = models.IntegerField()

        def shipping(self):
            return settings.FEE
""")
SETTINGS = source("""
    SECRET_KEY = "dummy"
    INSTALLED_APPS = ["shop"]
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db.sqlite3"}}
    DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
    TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
    FEE = 5
""")


def migration(operation, after="0001_first"):
    return source(f"""
        import time

        from django.db import migrations, models


        class Migration(migrations.Migration):
            dependencies = {[("shop", after)] if after else []}
            operations = [{operation}]
    """)


def cases(**bodies):
    methods = "".join(f"\n    def {name}(self):\n        {body}\n" for name, body in bodies.items())
    return (
        "from django.template.loader import render_to_string\nfrom django.test import TestCase\n\n"
        f"from shop.models import Order\n\n\nclass Orders(TestCase):{methods}"
    )


def pays(total, fee):
    return f"self.assertEqual(Order.objects.create(total={total}).shipping(), {fee})"


FIELDS = '[("id", models.AutoField(primary_key=True)), ("total", models.IntegerField())]'
SITE = {
    "requirements.txt": "django==5.2.*\n",
    "manage.py": """
        import os

        from django.core.management import execute_from_command_line

        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
        execute_from_command_line()
    """,
    "settings.py": SETTINGS,
    "shop/__init__.py": "",
    "shop/models.py": MODELS,
    "shop/migrations/__init__.py": "",
    "shop/migrations/0001_first.py": migration(f'migrations.CreateModel("Order", {FIELDS})', ""),
    "shop/test_orders.py": cases(test_small=pays(10, 5)),
}
FREE = {"shop/models.py": MODELS.replace("return ", "return 0 if self.total >= 100 else ")}


def test_the_verdicts_are_those_of_the_project_s_own_runner(tmp_path, data_dir):
    runner = """
        from django.conf import settings
        from django.test.runner import DiscoverRunner


        class Runner(DiscoverRunner):
            def setup_test_environment(self):
                settings.FEE = 5
                super().setup_test_environment()
    """
    base = SITE | {"runner.py": runner}
    base["settings.py"] += 'FEE = 9\nTEST_RUNNER = "runner.Runner"\n'
    tests = cases(test_green=f"{pays(99, 5)}; {pays(100, 0)}", test_red=pays(99, 9))

    result = gate(tmp_path, data_dir, {"test_new.py": tests}, base=base, head=FREE)

    assert gates_by_test(result) == {"Orders::test_green": None, "Orders::test_red": "passes"}


def test_a_test_may_not_use_what_only_we_installed(tmp_path, data_dir):
    tests = "import pytest\n" + cases(test_free=pays(100, "pytest.approx(0)"))

    result = gate(tmp_path, data_dir, {"test_new.py": tests}, base=SITE, head=FREE)

    assert gates_by_test(result) == {"Orders::test_free": "fits"}
    assert "No module named 'pytest'" in result.tests[0].reason


def test_the_base_has_its_own_schema(tmp_path, data_dir):
    field = "models.BooleanField(default=False)"
    head = {
        "shop/models.py": MODELS.replace("Field()\n", f"Field()\n    gift = {field}\n").replace(
            "return ", "return 7 if self.gift else "
        ),
        "shop/migrations/0002_gift.py": migration(f'migrations.AddField("order", "gift", {field})'),
    }

    result = gate(
        tmp_path, data_dir, {"test_new.py": cases(test_old=pays(10, 5))}, base=SITE, head=head
    )

    assert [test.on_base for test in result.tests] == ["passes"]


def test_the_time_of_migrating_is_not_the_test_s(tmp_path, data_dir):
    slow = migration("migrations.RunPython(lambda *_: time.sleep(11))")
    base = SITE | {"shop/migrations/0002_slow.py": slow}

    result = gate(
        tmp_path, data_dir, {"test_new.py": cases(test_free=pays(100, 0))}, base=base, head=FREE
    )

    assert gates_by_test(result) == {"Orders::test_free": None}


def test_a_changed_template_is_code(tmp_path, data_dir):
    page = "shop/templates/order.html"
    shown = 'self.assertEqual(render_to_string("order.html", {"total": 0}), "free")'
    base, head = SITE | {page: "{{ total }}"}, {page: '{{ total|default:"free" }}'}

    result = gate(tmp_path, data_dir, {"test_new.py": cases(test_page=shown)}, base=base, head=head)

    assert [(test.accepted, test.on_base) for test in result.tests] == [(True, "fails")]
