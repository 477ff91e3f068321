"""Running a command, and turning what goes wrong into one message and an exit code."""

import errno
import gc
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from bayesmclr.cli import planning, simulating
from bayesmclr.cli.parser import ANALYSES, FROM_A_STUDY, build_parser
from bayesmclr.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line. Returns 0 when done, 2 for bad input, and 130 if interrupted."""
    if arguments is None:
        gc.set_threshold(100_000)  # Importing the numerical libraries would start hundreds of collections.
    try:
        options = vars(build_parser().parse_args(arguments))
        say = (lambda message: None) if options.pop("quiet", False) else partial(print, flush=True)
        _dispatch(options.pop("command"), say, options)
    except InputError as error:
        return _fail(str(error), 2)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return _fail(f"A file could not be written ({error.strerror}). Make room, and run it again.", 2)
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.", 2)
    except MemoryError:
        return _fail("Out of memory. Finished stages are kept; use fewer --threads or a larger machine.", 1)
    except KeyboardInterrupt:
        return _fail("Interrupted. The same command continues from the last finished stage.", 130)
    if arguments is None:
        gc.freeze()  # Nothing is gained by collecting on the way out.
    return 0


def _fail(message: str, code: int) -> int:
    print(f"bayesmclr: error: {message}", file=sys.stderr)
    return code


def _dispatch(command: str, say: Callable[[str], object], options: dict[str, Any]) -> None:
    from bayesmclr.runtime.parallel import limit_blas

    limit_blas(options.get("threads"))
    if command in ANALYSES:
        from bayesmclr.pipeline.runner import run

        run(
            *options.pop("genotypes", ()), until="report" if command == "run" else command, say=say, **options
        )
    elif command in simulating.COMMANDS:
        simulating.run(command, say, options)
    elif command == "power":
        planning.run(say, options)
    elif command == "demo":
        from bayesmclr.pipeline.demo import demo

        demo(say=say, **options)
    elif command in FROM_A_STUDY:
        from bayesmclr.pipeline.runner import publish

        publish(command, say=say, **options)
