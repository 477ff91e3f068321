"""Readers that are installed only on request."""

from importlib import import_module
from pathlib import Path
from typing import Any

from bayesmclr.errors import InputError


def import_reader(package: str, path: Path) -> Any:
    """Import the `package` that reads `path`, or say how to install it."""
    try:
        return import_module(package)
    except ImportError:
        raise InputError(f"Reading {path.name} needs {package}. Run: pip install {package}") from None
