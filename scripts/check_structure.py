"""Check what the compiler does not: the folders' order, one type to a name, and where POSIX is."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
FOLDER_ROW = re.compile(r"^\| `(core/\w+|ui|app)` \|", re.MULTILINE)
POSIX = re.compile(
    r"^#include <(sys/.+|(?:unistd|fcntl|dlfcn|spawn|semaphore|pthread).h)>", re.MULTILINE
)
NAMESPACE_START = re.compile(r"namespace ([\w:]*) ?\{$")
TYPE_START = re.compile(r"(?:struct|class|union|enum|enum class) (\w+)(?: final)?(?: : .+)? \{")


def folder_of(path: str) -> str:
    """Return the folder that counts for the order: core/NAME, ui or app."""
    parts = path.split("/")
    return "/".join(parts[:2]) if parts[0] == "core" else parts[0]


def misplaced_includes(sources: dict[str, str]) -> Iterator[str]:
    """Yield each include of a folder that the architecture's table lists further down."""
    order = FOLDER_ROW.findall((ROOT / "docs/architecture.md").read_text())
    for path, text in sources.items():
        if folder_of(path) not in order:
            yield f"{path}: docs/architecture.md does not list its folder"
            continue
        if folder_of(path) != "core/base":
            yield from (
                f"{path}: only core/base may include <{name}>" for name in POSIX.findall(text)
            )
        allowed = order[: order.index(folder_of(path)) + 1]
        for header in INCLUDE.findall(text):
            if folder_of(header) not in allowed:
                yield f"{path}: includes {header}, whose folder comes after its own"


def shared_types(text: str) -> Iterator[str]:
    """Yield the full name of each type that a formatted file defines outside unnamed namespaces."""
    scopes: list[str] = []
    for line in text.splitlines():
        if opened := NAMESPACE_START.match(line):
            scopes.append(opened[1])
        elif line.startswith("}  // namespace"):
            scopes.pop()
        elif (defined := TYPE_START.match(line)) and all(scopes):
            yield "::".join([*scopes, defined[1]])


def repeated_types(sources: dict[str, str]) -> Iterator[str]:
    """Yield each name that two types have; the linker would mix their members up without a word."""
    places = defaultdict(list)
    for path, text in sources.items():
        for name in shared_types(text):
            places[name].append(path)
    for name, paths in places.items():
        if len(paths) > 1:
            yield f"{name} is defined in {' and '.join(paths)}"


def main() -> int:
    """Print the faults, and return the exit status."""
    sources = {
        path.relative_to(ROOT).as_posix(): path.read_text()
        for folder in ("core", "ui", "app")
        for path in sorted((ROOT / folder).rglob("*"))
        if path.suffix in (".h", ".cpp")
    }
    faults = [*misplaced_includes(sources), *repeated_types(sources)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
