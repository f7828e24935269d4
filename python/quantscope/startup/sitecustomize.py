"""Starts the recorder in each Python that `quantscope record` runs.

This folder leads PYTHONPATH there. It holds nothing else, so the program sees no module of ours.
"""

import importlib.machinery
import importlib.util
import sys
from pathlib import Path


def run(spec: "importlib.machinery.ModuleSpec | None") -> None:
    """Run a module, if there is one."""
    if spec and spec.loader:
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])


HERE = Path(__file__).resolve().parent
run(importlib.util.spec_from_file_location("_quantscope_recorder", HERE.parent / "recorder.py"))
sys.modules["_quantscope_recorder"].install()

# The environment may have a sitecustomize of its own, which this one hides.
OTHERS = [entry for entry in sys.path if Path(entry).resolve() != HERE]
run(importlib.machinery.PathFinder.find_spec("sitecustomize", OTHERS))
