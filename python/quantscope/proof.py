"""What the adapters share: they hand an export to its target's own runtime.

The program starts an adapter in a folder that holds request.json and inputs.bin, and then reads
answer.json and outputs.bin there. Exit status 2 means that the runtime is not installed.
"""

from __future__ import annotations

import json
import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quantscope.exchange import RefusalError, require

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator


FEWEST_TURNS, MOST_TURNS, BUDGET_SECONDS = 3, 60, 0.8


def take_turns(runs: list[Callable[[], object]]) -> list[list[float]]:
    """Time the runs in turns, so that the machine's load strikes them alike."""
    turns: list[list[float]] = []
    while len(turns) <= FEWEST_TURNS or (
        len(turns) < MOST_TURNS and sum(map(sum, turns)) < BUDGET_SECONDS
    ):
        turns.append([])
        for run in runs:
            start = time.perf_counter()
            run()
            turns[-1].append(time.perf_counter() - start)
    return [[1000 * seconds for seconds in turn] for turn in turns[1:]]  # the first warms up


class Proof:
    """A request, and the answer so far."""

    def __init__(self) -> None:
        """Read the request in the working folder."""
        self.request: dict[str, Any] = json.loads(Path("request.json").read_bytes())
        self.answer: dict[str, Any] = {}

    def begin(self, runtime: str, version: str, device: str) -> None:
        """Name the runtime, in an answer that stands if it takes the process down."""
        self.answer = {"runtime": runtime, "version": version, "device": device}
        self.write(problem="It crashed, or ran out of memory.")

    def write(self, **more: str) -> None:
        """Write the answer."""
        Path("answer.json").write_text(json.dumps(self.answer | more), encoding="utf-8")

    def feeds(self) -> Iterator[dict[str, Any]]:
        """Yield each sample's inputs."""
        (numpy,) = require("numpy")
        with Path("inputs.bin").open("rb") as values:
            for sample in self.request["samples"]:
                yield {
                    each["name"]: numpy.fromfile(values, each["type"], each["size"]).reshape(
                        each["shape"]
                    )
                    for each in sample
                }

    def add_outputs(self, arrays: list[Any]) -> None:
        """Add one sample's outputs."""
        with Path("outputs.bin").open("ab") as values:
            values.writelines(array.tobytes() for array in arrays)
        described = [{"type": array.dtype.name, "shape": array.shape} for array in arrays]
        self.answer.setdefault("samples", []).append(described)


def main(prove: Callable[[Proof], None]) -> int:
    """Answer the request in the working folder."""
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # compilers print as they go
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    proof = Proof()
    try:
        prove(proof)
    except RefusalError as refusal:
        print(refusal, file=sys.stderr)
        return 2
    except Exception as error:  # the runtimes raise nothing more specific
        if not proof.answer:
            raise
        proof.write(problem=" ".join(str(error).split())[-400:])
    else:
        proof.write()
    return 0
