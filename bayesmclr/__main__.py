"""``python -m bayesmclr`` is the command line."""

from bayesmclr.cli import main

raise SystemExit(main())
