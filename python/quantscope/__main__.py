"""Become the program that the wheel carries."""

import os
import sys

from quantscope.program import environment, executable


def main() -> None:
    """Pass the arguments on. The process stays the same, so signals and the exit status do too."""
    os.execve(executable(), ["quantscope", *sys.argv[1:]], environment())  # noqa: S606 - our own


if __name__ == "__main__":
    main()
