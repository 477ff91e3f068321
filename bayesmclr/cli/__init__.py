"""The command line: options, progress and exit codes. It holds no statistics."""

from bayesmclr.cli.main import main

__all__ = ["main"]
