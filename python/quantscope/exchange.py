"""What the preprocessors share: how they answer the program, and how they refuse."""

from __future__ import annotations

import importlib
import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

if TYPE_CHECKING:
    from types import ModuleType

PACKAGES = {"PIL": "pillow"}  # where a module has another name


class RefusalError(Exception):
    """Ends the work with one line for the user."""


def require(*names: str) -> list[ModuleType]:
    """Import the libraries, or refuse with the command that installs those that are missing."""
    modules, missing = [], []
    for name in names:
        try:
            modules.append(importlib.import_module(name))
        except ModuleNotFoundError:  # noqa: PERF203
            missing.append(PACKAGES.get(name, name))
    if missing:
        command = shlex.join(
            [sys.executable, "-m", "pip", "install", *(m.replace("_", "-") for m in missing)]
        )
        message = f"Python lacks {' and '.join(missing)}. Choose another, or run: {command}"
        raise RefusalError(message)
    return modules


def report(done: int, total: int) -> None:
    """Tell the program how far the work has come."""
    print(done, total, flush=True)


class Answer:
    """Arrays in the .npy format, end to end in one file, and an index of where each starts."""

    def __init__(self, arrays: BinaryIO) -> None:
        """Append the arrays to this open file."""
        self._arrays = arrays
        self._samples: list[dict[str, int]] = []
        self.tokens: dict[int, str] = {}
        self.notes: list[str] = []
        self.summary = ""

    def __len__(self) -> int:
        """Return the number of samples."""
        return len(self._samples)

    def add(self, arrays: dict[str, Any], **facts: int) -> dict[str, int]:
        """Add one sample, whose arrays have no batch axis, and return its entry in the index."""
        (numpy,) = require("numpy")
        entry = dict(facts)
        for name, values in arrays.items():
            entry[name] = self._arrays.tell()
            numpy.save(self._arrays, numpy.ascontiguousarray(values), allow_pickle=False)
        self._samples.append(entry)
        return entry

    def write_index(self, path: Path) -> None:
        """Write the index, which completes the answer."""
        index = {
            "samples": self._samples,
            "tokens": self.tokens,
            "notes": self.notes,
            "summary": self.summary,
        }
        path.write_text(json.dumps(index), encoding="utf-8")


def read_settings(folder: Path, name: str) -> dict[str, Any]:
    """Return a JSON file of the model's folder, or nothing if it has none."""
    path = Path(folder, name)
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except ValueError as error:
        message = f"{path} is not valid JSON: {error}."
        raise RefusalError(message) from error


def stage_processor(request: dict[str, Any]) -> Path:
    """Return a folder with one part of the processor, as any release of transformers reads it."""
    settings = read_settings(request["folder"], request["file"])
    model_type = read_settings(request["folder"], "config.json").get("model_type")
    folder = Path("processor")
    folder.mkdir()
    part = settings[request["key"]] if request["key"] else settings
    (folder / "preprocessor_config.json").write_text(json.dumps(part), encoding="utf-8")
    if model_type:
        (folder / "config.json").write_text(
            json.dumps({"model_type": model_type}), encoding="utf-8"
        )
    return folder
