"""Run clang-tidy over the project's sources in parallel, skipping those already found clean.

A clean result is remembered under a hash of all that could change it. The hash holds no path
of the checkout, so another clone profits too.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT_INCLUDE = re.compile(
    rb'^\s*#\s*(?:include|define HWY_TARGET_INCLUDE)\s+"(.+?)"', re.MULTILINE
)
SHARED_INPUTS = (".clang-tidy", "packaging/dependencies/conda-forge.txt")
UNIFIED = "UnifiedSource"  # in the name of a file that includes all the sources of one folder


@cache
def included_by(file: Path) -> list[Path]:
    """Return the project's files that this one includes directly."""
    names = [name.decode() for name in PROJECT_INCLUDE.findall(file.read_bytes())]
    candidates = (folder / name for name in names for folder in (file.parent, ROOT))
    return [path.resolve() for path in candidates if path.is_file()]


def inputs_of(source: Path) -> list[Path]:
    """Return the source, the project's headers that it reaches, and the settings."""
    found = {ROOT / name for name in SHARED_INPUTS}
    found.update(file for file in [source.parent / ".clang-tidy"] if file.is_file())
    waiting = [source]
    while waiting:
        file = waiting.pop()
        if file not in found:
            found.add(file)
            waiting += included_by(file)
    return sorted(found)


def fingerprint(source: Path, command: str, version: bytes) -> str:
    """Return a hash of everything that clang-tidy's verdict on the source depends on."""
    digest = hashlib.sha256(version + command.replace(str(ROOT), "").encode())
    for file in inputs_of(source):
        text = bytes(file) + b"\0" + file.read_bytes() + b"\0"
        digest.update(text.replace(bytes(ROOT), b""))
    return digest.hexdigest()


def size_of(source: Path) -> int:
    """Return the bytes of the project's code that the source reaches."""
    return sum(file.stat().st_size for file in inputs_of(source))


def compile_commands(build: Path) -> dict[Path, str]:
    """Return the command of each source that is ours, or that includes a folder of ours."""
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    return {
        file: command
        for file, command in commands.items()
        if build not in file.parents or UNIFIED in file.name
    }


def main() -> int:
    """Check what has changed, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path, help="clang-tidy")
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("memory", type=Path, help="the folder that remembers clean results")
    arguments = parser.parse_args()
    arguments.memory.mkdir(parents=True, exist_ok=True)
    # The rest of the output names the processor.
    version = subprocess.check_output([arguments.tool, "--version"]).split(b"Default target")[0]
    marks = {
        source: arguments.memory / fingerprint(source, command, version)
        for source, command in compile_commands(arguments.build.resolve()).items()
    }

    def check(source: Path) -> bool:
        command = [arguments.tool, "-p", arguments.build, "--quiet", source]
        done = subprocess.run(
            command, capture_output=True, check=False, text=True, errors="replace"
        )
        if done.returncode == 0:
            marks[source].touch()
        else:
            print(done.stdout + done.stderr, flush=True)
        return done.returncode == 0

    changed = [source for source, mark in marks.items() if not mark.exists()]
    changed.sort(key=size_of, reverse=True)  # so that no core ends alone on a long one
    print(f"clang-tidy: checking {len(changed)} of {len(marks)} files", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, changed))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
