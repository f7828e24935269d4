"""Keeps the feeds of each ONNX Runtime session of the program that it is loaded into.

It stands alone, imports NumPy only after the program has, and never lets the program fail.
core/data/recorded_feeds.cpp reads what it writes.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import hashlib
import heapq
import importlib.machinery
import io
import json
import os
import sys
import threading
import time
import weakref
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from types import ModuleType

SESSIONS = "onnxruntime.capi.onnxruntime_inference_collection"
END_BYTES = 1 << 20
# NumPy's codes for ONNX's element types, by which a binding may give its type.
ELEMENT_TYPES = dict(zip((1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13), "fBbHhiq?edIQ"))
GOLDEN_RATIO = (5**0.5 - 1) / 2
RUNS = 8  # that the feeds of a model with a state are kept in


def digest_of(model: Path | bytes) -> str:
    """Hash a model's size and its two ends."""
    with model.open("rb") if isinstance(model, Path) else io.BytesIO(model) as file:
        size = file.seek(0, os.SEEK_END)
        digest = hashlib.sha256(str(size).encode())
        for start in (0, max(size - END_BYTES, 0)):
            file.seek(start)
            digest.update(file.read(END_BYTES))
    return digest.hexdigest()


def may_have_state(session: Any) -> bool:  # noqa: ANN401
    """Tell whether an output after the first is declared as a float input after the first is."""

    def can_feed(output: Any, port: Any) -> bool:  # noqa: ANN401
        sizes = (pair for pair in zip(output.shape, port.shape) if set(map(type, pair)) == {int})
        alike = output.type == port.type and len(output.shape) == len(port.shape)
        return alike and "float" in port.type and all(a == b for a, b in sizes)

    inputs, outputs = session.get_inputs()[1:], session.get_outputs()[1:]
    return any(can_feed(output, port) for port in inputs for output in outputs)


@contextlib.contextmanager
def appearing_whole(path: Path) -> Iterator[Path]:
    """Give a hidden name to write to, and rename the file once it is complete."""
    hidden = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        yield hidden
        hidden.replace(path)
    finally:
        hidden.unlink(missing_ok=True)


class Track:
    """One model's feeds from this process.

    Call n has the rank frac(n * golden ratio), and the lowest ranks are kept. However many calls
    follow, those lie evenly among them, and they favour no place in a cycle of calls. The calls
    of a model that may have a state share their rank in runs, so that they can still be streamed.
    """

    def __init__(
        self, folder: Path, marker: dict[str, Any], recording: Recording, *, in_runs: bool
    ) -> None:
        """Keep feeds in this folder, which is made at the first call."""
        self.run = max(recording.most_feeds // RUNS, 1) if in_runs else 1
        self.folder, self.marker = folder, marker
        self.most_feeds = recording.most_feeds
        self.most_bytes = recording.most_bytes
        self.start()
        os.register_at_fork(after_in_child=self.start)

    def start(self) -> None:
        """Begin with no feeds. Those of a parent process are its own."""
        self.lock = threading.Lock()
        self.kept: list[tuple[float, int, Path]] = []  # a heap, with the highest rank on top
        self.calls = self.size = 0
        self.bar = 1.0  # the rank that a call must stay under

    def add(self, feed: Callable[[], dict[str, Any]]) -> None:
        """Count a call, and keep its feed if it belongs to the even sample."""
        with self.lock:
            run, step = divmod(self.calls, self.run)
            rank = run * GOLDEN_RATIO % 1 + step * 1e-12  # a run loses its end first
            self.calls += 1
            if rank >= self.bar:
                return
            if self.calls == 1:
                self.folder.mkdir(exist_ok=True)
                with appearing_whole(self.folder / "recorded.json") as path:
                    path.write_text(json.dumps(self.marker, indent=2), encoding="utf-8")
            path = self.folder / f"{time.monotonic_ns():020}-{os.getpid()}.npz"
            save(feed(), path)
            size = path.stat().st_size
            self.size += size
            heapq.heappush(self.kept, (-rank, size, path))
            while len(self.kept) > (self.most_feeds if self.size <= self.most_bytes else 1):
                negated, size, path = heapq.heappop(self.kept)
                self.bar = -negated
                self.size -= size
                path.unlink()


def save(feed: dict[str, Any], path: Path) -> None:
    """Write an .npz file. numpy.savez would take an input called "file" for its own argument."""
    numpy = sys.modules["numpy"]
    with appearing_whole(path) as hidden, zipfile.ZipFile(hidden, "w") as archive:
        for name, value in feed.items():
            if value is None:
                continue
            array = numpy.asarray(value.numpy() if hasattr(value, "numpy") else value)
            if array.dtype.hasobject:
                if not all(isinstance(item, (str, bytes)) for item in array.flat):
                    message = f'"{name}" is no tensor'
                    raise TypeError(message)
                array = array.astype(str)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                numpy.save(member, numpy.asarray(array, order="C"), allow_pickle=False)


COMPLAINTS: set[str] = set()


def observe(
    owner: type, name: str, observer: Callable[..., None], *, after: bool = True
) -> Callable[[], None]:
    """Show the observer each call of a method, if this version has it. Return what undoes that."""
    method = getattr(owner, name, None)
    if method is None:
        return lambda: None

    def watch(arguments: Sequence[Any], options: dict[str, Any]) -> None:
        try:
            observer(*arguments, **options)
        except Exception as error:  # noqa: BLE001 - the program goes on whatever happens here
            complaint = f"quantscope: a feed was not recorded: {getattr(error, 'strerror', error)}"
            if complaint not in COMPLAINTS:
                COMPLAINTS.add(complaint)
                print(complaint, file=sys.stderr)

    @functools.wraps(method)
    def observed(*arguments: object, **options: object) -> object:
        if not after:
            watch(arguments, options)
        result = method(*arguments, **options)
        if after:
            watch(arguments, options)
        return result

    setattr(owner, name, observed)
    return lambda: setattr(owner, name, method)


class Recording:
    """Each observer takes the arguments of the method of ONNX Runtime that it watches."""

    def __init__(self, folder: Path, most_feeds: int, most_bytes: int) -> None:
        """Keep each model's feeds, within these bounds, in a folder of its own below this one."""
        self.folder, self.most_feeds, self.most_bytes = folder, most_feeds, most_bytes
        self.tracks: dict[Path, Track] = {}
        self.sessions: weakref.WeakKeyDictionary[object, Track] = weakref.WeakKeyDictionary()

    def watch(self, module: ModuleType) -> list[Callable[[], None]]:
        """Observe the ways to run a session. Only a feed that the model took is a sample."""
        runs = ("run", "run_with_ort_values", "run_async")
        bindings = ("bind_cpu_input", "bind_ortvalue_input")
        return [
            observe(module.InferenceSession, "__init__", self.opened),
            *(observe(module.Session, name, self.ran) for name in runs),
            # Beforehand, since an output may be bound to an input's memory.
            observe(module.Session, "run_with_iobinding", self.ran_bound, after=False),
            *(observe(module.IOBinding, name, self.bound) for name in bindings),
            observe(module.IOBinding, "bind_input", self.bound_address),
        ]

    def opened(self, session: Any, path_or_bytes: Any, *_: object, **__: object) -> None:  # noqa: ANN401
        """Give a new session its model's track."""
        in_memory = isinstance(path_or_bytes, bytes)
        path = Path("model" if in_memory else path_or_bytes).absolute()
        marker = {
            "model": "" if in_memory else str(path),
            "digest": digest_of(path_or_bytes if in_memory else path),
            "inputs": [port.name for port in session.get_inputs()],
        }
        key = hashlib.sha256(json.dumps(marker).encode()).hexdigest()[:8]
        folder = self.folder / f"{path.stem.lstrip('.')}-{key}"
        if folder not in self.tracks:
            self.tracks.setdefault(
                folder, Track(folder, marker, self, in_runs=may_have_state(session))
            )
        self.sessions[session] = self.tracks[folder]

    def track_of(self, session: Any) -> Track:  # noqa: ANN401
        """Return a session's track. It may be older than the recording."""
        if session not in self.sessions:
            self.opened(session, vars(session).get("_model_path") or vars(session)["_model_bytes"])
        return self.sessions[session]

    def ran(self, session: Any, *arguments: Any, **options: Any) -> None:  # noqa: ANN401
        """Keep a feed that is given as a dictionary."""
        feed = options.get("input_feed", options.get("input_dict_ort_values"))
        self.track_of(session).add(lambda: arguments[1] if feed is None else feed)

    def ran_bound(self, session: Any, iobinding: Any, *_: object, **__: object) -> None:  # noqa: ANN401
        """Keep a feed that was bound beforehand."""
        bound = vars(iobinding).get("quantscope_inputs", {})
        self.track_of(session).add(lambda: {name: read() for name, read in bound.items()})

    @staticmethod
    def bound(binding: object, name: str, *values: object, **named: object) -> None:
        """Remember an array or an OrtValue that is bound to an input."""
        (value,) = (*values, *named.values())
        vars(binding).setdefault("quantscope_inputs", {})[name] = lambda: value

    @staticmethod
    def bound_address(  # noqa: PLR0913, PLR0917 - those of IOBinding.bind_input
        binding: object,
        name: str,
        device_type: str,
        device_id: int,
        element_type: object,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """Remember the memory that is bound to an input."""

        def read() -> object:
            if device_type != "cpu":
                message = f'"{name}" is bound to memory of {device_type}:{device_id}'
                raise TypeError(message)
            kind = ELEMENT_TYPES[element_type] if isinstance(element_type, int) else element_type
            array = sys.modules["numpy"].empty(tuple(shape), kind)
            ctypes.memmove(array.ctypes.data, buffer_ptr, array.nbytes)
            return array

        vars(binding).setdefault("quantscope_inputs", {})[name] = read


class Finder:
    """Waits for the program to import ONNX Runtime."""

    def __init__(self, recording: Recording) -> None:
        """Record there."""
        self.recording = recording

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        """Have the module of sessions watched once it has run."""
        if name != SESSIONS:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        loader: Any = spec and spec.loader
        if loader:
            execute = loader.exec_module

            def execute_and_watch(module: ModuleType) -> None:
                execute(module)
                self.recording.watch(module)

            loader.exec_module = execute_and_watch
        return spec


def install() -> None:
    """Start to record, if `quantscope record` has said where."""
    if folder := os.environ.get("QUANTSCOPE_RECORD_FOLDER"):
        bounds = (int(os.environ[f"QUANTSCOPE_RECORD_{name}"]) for name in ("FEEDS", "BYTES"))
        sys.meta_path.insert(0, Finder(Recording(Path(folder), *bounds)))
