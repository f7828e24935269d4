"""The build backend: scikit-build-core makes the wheel, and this makes it self-contained."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from carry import carry_system
from scikit_build_core import build
from scikit_build_core.build import (
    build_sdist,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
)

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]


def run_module(*arguments: object) -> None:
    """Run one of the build's requirements."""
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True)


def find_libraries() -> None:
    """Have ./dev say where the libraries are, or in one line what this machine lacks."""
    done = subprocess.run(["./dev", "libraries"], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.returncode)
    os.environ["CMAKE_PREFIX_PATH"] = done.stdout.strip()


def newest_glibc(folder: Path) -> int:
    """Return the minor version of the newest glibc whose symbols a file below the folder needs."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    needs = subprocess.run(["readelf", "-V", *files], capture_output=True, check=False).stdout  # noqa: S607
    return max(map(int, re.findall(rb"Name: GLIBC_2\.(\d+)", needs)))


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str | list[str]] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Build the wheel, and return its name."""
    find_libraries()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        plain = work / build.build_wheel(name, config_settings, metadata_directory)
        run_module("wheel", "unpack", plain, "--dest", work / "unpacked")
        (unpacked,) = (work / "unpacked").iterdir()
        carry_system(unpacked / "quantscope/app")
        run_module("wheel", "pack", unpacked, "--dest-dir", work)
        run_module("auditwheel", "repair", plain, "--wheel-dir", work / "repaired")
        # auditwheel also counts the symbols of libstdc++, which the wheel carries.
        (repaired,) = (work / "repaired").iterdir()
        tag = f"manylinux_2_{newest_glibc(unpacked)}_{os.uname().machine}"
        run_module("wheel", "tags", "--remove", "--platform-tag", tag, repaired)
        (wheel,) = (work / "repaired").iterdir()
        Path(wheel_directory, wheel.name).write_bytes(wheel.read_bytes())
        return wheel.name
