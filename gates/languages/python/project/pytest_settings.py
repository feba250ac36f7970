"""Finding pytest's settings, by pytest's own rule."""

from gates.languages.python.project.files import Files, Table, join, upwards


def pytest_settings(files: Files, package: str) -> tuple[str, Table]:
    """The folder that holds the settings, and the settings. The first match wins, even if empty."""
    for folder in upwards(package):
        for name in ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"):
            if join(folder, name) in files:
                return folder, files.section(join(folder, name), "pytest") or {}
        pyproject = join(folder, "pyproject.toml")
        for settings in (
            files.section(pyproject, "tool", "pytest", "ini_options"),
            files.section(pyproject, "tool", "pytest") or None,  # pytest skips this one if empty
            files.section(join(folder, "tox.ini"), "pytest"),
            files.section(join(folder, "setup.cfg"), "tool:pytest"),
        ):
            if settings is not None:
                return folder, settings
    return package, {}
