"""Where genes and regions lie."""
