"""Lets a function of the calling Python serve as the command of --evaluate.

The program starts this file, which hands the model's path to the caller and prints the answer.
"""

from __future__ import annotations

import os
import shlex
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable


class Callback:
    """Listens in a private folder."""

    def __init__(self, function: Callable[[str], float], folder: Path) -> None:
        """Start to listen."""
        self.function = function
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.bind(str(folder / "call"))
        self.socket.listen()
        self.command = (
            shlex.join([sys.executable, "-I", __file__, str(folder / "call")]) + " {model}"
        )

    def answer(self) -> None:
        """Call the function for the program, which is waiting."""
        connection, _ = self.socket.accept()
        with connection, connection.makefile("rb") as question:
            connection.sendall(repr(float(self.function(os.fsdecode(question.read())))).encode())


def ask(address: str, model: str) -> str:
    """Return the caller's number for a model."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        connection.sendall(os.fsencode(Path(model).absolute()))
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile() as answer:
            return answer.read()


if __name__ == "__main__":
    print(ask(*sys.argv[1:]))
