"""`python -m clvet.validation.cli`."""

from clvet.validation.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
