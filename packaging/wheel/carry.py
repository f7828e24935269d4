"""Copies into an installation all that it takes from Debian but glibc, with the licences."""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path

SYSTEM = Path("/usr/lib/x86_64-linux-gnu")
GLIBC = re.compile(r"lib(c|m|mvec|dl|rt|pthread|resolv|util)\.so")
PLUG_INS = (
    "platforms/libqxcb.so",
    "platforms/libqwayland-generic.so",
    "platforms/libqoffscreen.so",
    "platforminputcontexts/libcomposeplatforminputcontextplugin.so",
    "wayland-shell-integration/libxdg-shell.so",
    "wayland-decoration-client/libbradient.so",
)
# With only these two plug-ins of Graphviz, for the plain output and for the layout.
GRAPHVIZ_CONFIG = """libgvplugin_core.so.6 core { render { dot 1 } device { plain:dot 1 } }
libgvplugin_dot_layout.so.6 dot_layout { layout { dot 0 } }
"""
# The system's fonts come first. A container may have none, and no configuration either.
FONTS_CONFIG = """<fontconfig>
  <include ignore_missing="yes">/etc/fonts/fonts.conf</include>
  <dir prefix="relative">.</dir>
  <cachedir prefix="xdg">fontconfig</cachedir>
</fontconfig>
"""


def output_of(*command: object) -> str:
    """Run a program."""
    return subprocess.run(
        [*map(str, command)], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def wanted_files() -> dict[Path, str]:
    """Return what is loaded only at run time, with its place in the installation."""
    files = {SYSTEM / "qt6/plugins" / name: f"plugins/{name}" for name in PLUG_INS}
    files[SYSTEM / "libvips.so.42"] = "lib/quantscope/libvips.so.42"
    files[Path("/usr/bin/dot")] = "lib/quantscope/graphviz/dot"
    for name in re.findall(r"^\S+", GRAPHVIZ_CONFIG, re.MULTILINE):
        files[SYSTEM / "graphviz" / name] = f"lib/quantscope/graphviz/{name}"
    for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"):
        files[Path("/usr/share/fonts/truetype/dejavu", name)] = f"share/quantscope/fonts/{name}"
    return files


def carry_licences(sources: list[Path], folder: Path) -> None:
    """Copy the licence of each Debian package that a file came from."""
    names = [f"*/{source.resolve().parent.name}/{source.resolve().name}" for source in sources]
    for package in set(
        re.findall(r"^[^:\s]+", output_of("dpkg-query", "--search", *names), re.MULTILINE)
    ):
        (folder / package).mkdir(exist_ok=True)
        shutil.copyfile(f"/usr/share/doc/{package}/copyright", folder / package / "copyright")
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")


def carry_system(root: Path) -> None:
    """Make the installation at `root` self-contained."""
    libraries, program = root / "lib/quantscope", root / "bin/quantscope"
    files = wanted_files()
    loaders = [program, *(source for source in files if source.suffix != ".ttf")]
    found = dict(re.findall(r"^\s(\S+) => (\S+)", output_of("ldd", *loaders), re.MULTILINE))
    for name, source in found.items():
        if not GLIBC.match(name) and not (libraries / name).exists():
            files[Path(source)] = f"lib/quantscope/{name}"
    for source, place in files.items():
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / place)
    carry_licences(list(files), root / "share/doc/quantscope/licences")
    (libraries / "graphviz/config6a").write_text(GRAPHVIZ_CONFIG)
    (root / "share/quantscope/fonts/fonts.conf").write_text(FONTS_CONFIG)
    (root / "bin/qt.conf").write_text("[Paths]\nPrefix = ..\n")

    for path in [*libraries.rglob("*.so*"), libraries / "graphviz/dot", *root.glob("plugins/*/*")]:
        output_of("strip", "--strip-unneeded", path)
        way = "/".join([".."] * len(path.parent.relative_to(root).parts))
        output_of("patchelf", "--set-rpath", f"$ORIGIN/{way}/lib/quantscope", path)
