"""MkDocs hook that lets mkdocstrings find the source of the `hdcgen` package.

The repository's top-level directories install as `hdcgen.<directory>`. mkdocstrings reads source
files without importing them, so it needs a directory that has the installed layout.
"""

import shutil
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def on_startup(**_: object) -> None:
    """Create `build/api/hdcgen` from symbolic links, as `pyproject.toml` maps the packages."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    package_directory = ROOT / "build" / "api" / "hdcgen"
    shutil.rmtree(package_directory, ignore_errors=True)
    package_directory.mkdir(parents=True)
    for package, source in project["tool"]["setuptools"]["package-dir"].items():
        if package == "hdcgen":
            (package_directory / "__init__.py").symlink_to(ROOT / source / "__init__.py")
        else:
            (package_directory / package.removeprefix("hdcgen.")).symlink_to(ROOT / source)
