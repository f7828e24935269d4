"""Task metrics, size and latency, beside onnxruntime.quantization and NNCF, on the same samples."""

from __future__ import annotations

import argparse
import contextlib
import logging
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import hub_models
import nncf
import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

if TYPE_CHECKING:
    from collections.abc import Callable

    from hub_models import Array

    Feed = dict[str, Array]
    Recipe = Callable[[Path, Path], None]
    Metric = Callable[[Array, Array, list[Feed]], str]

BUILT = Path(__file__).resolve().parents[3] / "build/release/bin/quantscope"
QUANTSCOPE = Path(os.environ.get("QUANTSCOPE", BUILT))


def feeds(path: Path) -> list[Feed]:
    """Split an archive into single samples."""
    arrays = dict(np.load(path))
    count = len(next(iter(arrays.values())))
    return [{name: array[i : i + 1] for name, array in arrays.items()} for i in range(count)]


class Reader(quantization.CalibrationDataReader):
    """Hands the calibration samples to onnxruntime.quantization."""

    def __init__(self, folder: Path) -> None:
        """Start at the first sample."""
        self.remaining = iter(feeds(folder / "calibration.npz"))

    def get_next(self) -> Feed | None:
        """Return None after the last one."""
        return next(self.remaining, None)


def ours(command: str, folder: Path, out: Path) -> None:
    """Run a Quantscope command on the calibration samples."""
    verb, *options = command.split()
    data = ["--samples", str(folder / "calibration.npz"), "--no-verify", "-o", str(out)]
    arguments = [str(QUANTSCOPE), verb, str(folder / "model.onnx"), *options, *data]
    subprocess.run(arguments, check=True, capture_output=True)


def ort_dynamic(folder: Path, out: Path) -> None:
    """Write int8 weights per channel, with dynamic activations."""
    quantization.quantize_dynamic(folder / "model.onnx", out, per_channel=True)


def ort_static(weights: str, folder: Path, out: Path) -> None:
    """Write weights of this type per channel, with calibrated uint8 activations."""
    quantization.quantize_static(
        folder / "model.onnx",
        out,
        Reader(folder),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType[weights],
    )


def ort_blocks(folder: Path, out: Path) -> None:
    """Write int4 matrices and embeddings in blocks of 32, for the int8 kernel."""
    quantizer = MatMulNBitsQuantizer(
        onnx.load(folder / "model.onnx"),
        block_size=32,
        accuracy_level=4,
        op_types_to_quantize=("MatMul", "Gather"),
    )
    quantizer.process()
    onnx.save(quantizer.model.model, out)


def nncf_weights(folder: Path, out: Path) -> None:
    """Write int4 matrices in groups of 64, with scales fitted to the samples."""
    model, mode = onnx.load(folder / "model.onnx"), nncf.CompressWeightsMode.INT4_ASYM
    dataset = nncf.Dataset(feeds(folder / "calibration.npz"))
    onnx.save(
        nncf.compress_weights(
            model, mode=mode, group_size=64, dataset=dataset, scale_estimation=True
        ),
        out,
    )


def nncf_static(folder: Path, out: Path) -> None:
    """Write int8 weights and calibrated activations."""
    dataset = nncf.Dataset(feeds(folder / "calibration.npz"))
    onnx.save(nncf.quantize(onnx.load(folder / "model.onnx"), dataset), out)


def write_eased(folder: Path, eased: Path) -> None:
    """Copy a model's folder for tools that refuse it: at opset 21, with tied weights apart."""
    model = onnx.version_converter.convert_version(onnx.load(folder / "model.onnx"), 21)
    model.ir_version = max(model.ir_version, 10)
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in [n for n in model.graph.node if n.op_type == "Transpose" and n.input[0] in stored]:
        values = onnx.numpy_helper.to_array(stored[node.input[0]]).transpose(node.attribute[0].ints)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, node.output[0]))
        model.graph.node.remove(node)
    onnx.save(model, eased / "model.onnx")
    shutil.copy(folder / "calibration.npz", eased)


def session(model: Path) -> onnxruntime.InferenceSession:
    """Open a model at the runtime's defaults, on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model, options)


def outputs(opened: onnxruntime.InferenceSession, samples: list[Feed]) -> Array:
    """Return each sample's first output."""
    return np.concatenate([opened.run(None, feed)[0] for feed in samples])


def latency(pair: list[onnxruntime.InferenceSession], feed: Feed) -> float:
    """Return the second model's processor time over the first one's, as they take turns."""

    def seconds(opened: onnxruntime.InferenceSession) -> float:
        start = time.thread_time()
        opened.run(None, feed)
        return time.thread_time() - start

    turns = [[seconds(opened) for opened in pair] for _ in range(15)]
    return statistics.median(ours / theirs for theirs, ours in turns)


def log_softmax(logits: Array) -> Array:
    """Return log-probabilities along the last axis."""
    shifted = logits - logits.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


def divergence(expected: Array, actual: Array, _samples: list[Feed]) -> str:
    """Return the mean KL divergence from the float model, over all positions."""
    pairs = ((log_softmax(a), log_softmax(b)) for a, b in zip(expected, actual, strict=True))
    return f"{np.mean([(np.exp(a) * (a - b)).sum(-1).mean() for a, b in pairs]):.4f}"


def cosine_loss(expected: Array, actual: Array, _samples: list[Feed]) -> str:
    """Return one less the mean cosine between the two models' mean-pooled embeddings."""
    a, b = expected.mean(1, np.float64), actual.mean(1, np.float64)
    cosines = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    return f"{abs(1 - cosines.mean()):.4f}"


def agreement(expected: Array, actual: Array, _samples: list[Feed]) -> str:
    """Return the share of samples on which the two models choose the same class."""
    return f"{np.mean(expected.argmax(1) == actual.argmax(1)):.1%}"


def perplexity(_expected: Array, actual: Array, samples: list[Feed]) -> str:
    """Return the model's perplexity on each next token."""
    losses = [
        -np.take_along_axis(log_softmax(logits[:-1]), feed["input_ids"][0, 1:, None], 1)
        for feed, logits in zip(samples, actual, strict=True)
    ]
    return f"{np.exp(np.mean(losses)):.2f}"


TRANSFORMER_PEERS: dict[str, Recipe] = {
    "onnxruntime `quantize_dynamic`": ort_dynamic,
    "onnxruntime `MatMulNBitsQuantizer`": ort_blocks,
    "NNCF `INT4_ASYM`": nncf_weights,
}
CONVOLUTION_PEERS: dict[str, Recipe] = {
    "onnxruntime `quantize_static`": partial(ort_static, "QInt8"),
    "NNCF `quantize`": nncf_static,
}
SERVER = ["quantize --target server", "quantize --target server --rounding gptq"]
FOUR_BITS = ["quantize --target transformers --rounding nearest", "quantize --target transformers"]
FIVE_BITS = ["quantize --target transformers --weights int5"]
CONTESTS: dict[str, tuple[dict[str, Metric], dict[str, Recipe], list[str]]] = {
    "minilm": (
        {"1 - cosine": cosine_loss},
        TRANSFORMER_PEERS,
        [*SERVER, "tune --target server --max-size 16MB", *FOUR_BITS, *FIVE_BITS],
    ),
    "resnet18": (
        {"KL": divergence, "Top-1 agreement": agreement},
        CONVOLUTION_PEERS,
        [
            *SERVER,
            "quantize --target server --weights int4 --rounding gptq",
            "tune --target server --max-size 6MB",
        ],
    ),
    "distilgpt2": (
        {"KL": divergence, "Perplexity": perplexity},
        TRANSFORMER_PEERS,
        SERVER + FOUR_BITS,
    ),
}


def compare(name: str, work: Path) -> None:
    """Print one model's table. A recipe that fails is tried again on an eased copy, marked †."""
    metrics, peers, commands = CONTESTS[name]
    folder = hub_models.folder_of(name)
    samples = feeds(folder / "evaluation.npz")
    original = session(folder / "model.onnx")
    expected = outputs(original, samples)
    write_eased(folder, work)

    def figures(model: Path, opened: onnxruntime.InferenceSession) -> str:
        actual = expected if opened is original else outputs(opened, samples)
        ratio = 1 if opened is original else latency([original, opened], samples[0])
        errors = " | ".join(metric(expected, actual, samples) for metric in metrics.values())
        return f"{model.stat().st_size / 1e6:.1f} | {errors} | {ratio:.2f}"

    def row(label: str, recipe: Recipe) -> str:
        out = work / "quantized.onnx"
        for source, mark in ((folder, ""), (work, " †")):
            try:
                with contextlib.redirect_stdout(sys.stderr):
                    recipe(source, out)
                return f"| {label}{mark} | {figures(out, session(out))} |"
            except Exception as error:  # noqa: BLE001 - a tool's failure is a result too
                print(f"{label}{mark} fails: {error}", file=sys.stderr)
        return f"| {label} | fails |"

    print(f"\n| {name}, {len(samples)} samples | MB | {' | '.join(metrics)} | Latency |")
    print("|---|" + "--:|" * (len(metrics) + 2))
    print(f"| float | {figures(folder / 'model.onnx', original)} |")
    recipes = {f"`quantscope {command}`": partial(ours, command) for command in commands}
    for label, recipe in (recipes | peers).items():
        print(row(label, recipe), flush=True)


def main() -> None:
    """Compare the tools on the models that are named, or on all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=", ".join(CONTESTS))
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().models or CONTESTS:
            compare(name, Path(folder))


if __name__ == "__main__":
    main()
