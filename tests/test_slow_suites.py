"""The studies and benchmarks are seldom run. Loading them misses the names inside their functions."""

import ast
import pkgutil
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
FILES = sorted([*TESTS.glob("verification/test_*.py"), *TESTS.glob("benchmarks/[a-z]*.py")])


def package_names(source):
    """Each ``bm.name``, and each name that is imported from the package."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("bayesmclr"):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "bm":
            yield f"bayesmclr.{node.attr}"


def test_every_name_that_they_use_exists():
    names = {name: path for path in FILES for name in package_names(path.read_text(encoding="utf-8"))}
    assert "bayesmclr.screen" in names
    for name, path in names.items():
        try:
            pkgutil.resolve_name(name)
        except AttributeError:
            pytest.fail(f"{path.name} uses {name}, which does not exist")
