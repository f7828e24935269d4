"""Quality against size, beside onnxruntime.quantization and NNCF, on the same samples."""

from __future__ import annotations

import argparse
import contextlib
import logging
import shutil
import subprocess
import sys
import tempfile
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

QUANTSCOPE = Path(__file__).resolve().parents[3] / "build/release/bin/quantscope"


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
    weights = quantization.QuantType.QUInt8
    quantization.quantize_dynamic(folder / "model.onnx", out, per_channel=True, weight_type=weights)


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
    """Write int4 matrices and embeddings in blocks of 64."""
    quantizer = MatMulNBitsQuantizer(
        onnx.load(folder / "model.onnx"), block_size=64, op_types_to_quantize=("MatMul", "Gather")
    )
    quantizer.process()
    onnx.save(quantizer.model.model, out)


def nncf_weights(mode: str, folder: Path, out: Path, *, all_layers: bool = False) -> None:
    """Write compressed weights; at 4 bits, in groups of 64 with scales fitted to the samples."""
    options = {}
    if "4" in mode:
        dataset = nncf.Dataset(feeds(folder / "calibration.npz"))
        options = {"group_size": 64, "dataset": dataset, "scale_estimation": True}
        options["all_layers"] = all_layers
    model = onnx.load(folder / "model.onnx")
    onnx.save(nncf.compress_weights(model, mode=nncf.CompressWeightsMode[mode], **options), out)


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


def outputs(model: Path, samples: list[Feed]) -> Array:
    """Return each sample's first output, with no fusion that would change it."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    session = onnxruntime.InferenceSession(model, options)
    return np.concatenate([session.run(None, feed)[0] for feed in samples])


def sqnr(expected: Array, actual: Array) -> str:
    """Return the ratio of signal to noise over all samples."""
    signal = sum(float(np.square(x).sum()) for x in expected)
    noise = sum(float(np.square(x - y).sum()) for x, y in zip(expected, actual, strict=True))
    return f"{10 * np.log10(signal / noise):.1f}" if noise else ""


def embedding_cosine(expected: Array, actual: Array, _samples: list[Feed]) -> str:
    """Return the mean cosine between the two models' mean-pooled embeddings."""
    a, b = expected.mean(1), actual.mean(1)
    cosines = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    return f"{cosines.mean():.5f}"


def top1_agreement(expected: Array, actual: Array, _samples: list[Feed]) -> str:
    """Return the share of samples on which the two models choose the same class."""
    return f"{np.mean(expected.argmax(1) == actual.argmax(1)):.1%}"


def perplexity(_expected: Array, actual: Array, samples: list[Feed]) -> str:
    """Return the model's perplexity on each next token."""
    losses = []
    for feed, logits in zip(samples, actual, strict=True):
        shifted = logits[:-1] - logits[:-1].max(1, keepdims=True)
        chosen = shifted[np.arange(len(shifted)), feed["input_ids"][0, 1:]]
        losses.append(np.log(np.exp(shifted).sum(1)) - chosen)
    return f"{np.exp(np.mean(losses)):.2f}"


TRANSFORMER_PEERS: dict[str, Recipe] = {
    "onnxruntime `quantize_dynamic`": ort_dynamic,
    "onnxruntime `MatMulNBitsQuantizer`": ort_blocks,
    "NNCF `INT8_ASYM`": partial(nncf_weights, "INT8_ASYM"),
    "NNCF `INT4_ASYM`": partial(nncf_weights, "INT4_ASYM"),
    "NNCF `INT4_ASYM`, `all_layers`": partial(nncf_weights, "INT4_ASYM", all_layers=True),
}
CONVOLUTION_PEERS: dict[str, Recipe] = {
    "onnxruntime `quantize_static`, int8": partial(ort_static, "QInt8"),
    "onnxruntime `quantize_static`, int4": partial(ort_static, "QInt4"),
    "NNCF `quantize`": nncf_static,
}
FOUR_BITS = "quantize --weights uint4 --granularity block:64"
CONTESTS = {
    "minilm": (
        embedding_cosine,
        TRANSFORMER_PEERS,
        ["quantize", *(f"tune --max-size {size}MB" for size in (22.5, 17, 12.5))],
    ),
    "resnet18": (
        top1_agreement,
        CONVOLUTION_PEERS,
        [
            "quantize --target server",
            "quantize --target server --rounding gptq",
            "quantize --rounding gptq",
            "quantize --weights int4 --rounding gptq",
        ],
    ),
    "distilgpt2": (
        perplexity,
        TRANSFORMER_PEERS,
        [
            "quantize",
            f"{FOUR_BITS} --layer *wte*=int8",
            f"{FOUR_BITS} --layer *wte*=int8 --rounding gptq",
            f"{FOUR_BITS} --rounding gptq",
        ],
    ),
}


def compare(name: str, work: Path) -> None:
    """Print one model's table. A recipe that fails is tried again on an eased copy, marked †."""
    metric, peers, commands = CONTESTS[name]
    folder = hub_models.folder_of(name)
    samples = feeds(folder / "evaluation.npz")
    expected = outputs(folder / "model.onnx", samples)
    write_eased(folder, work)

    def figures(model: Path) -> str:
        actual = outputs(model, samples)
        size = model.stat().st_size / 1e6
        return f"{size:.2f} | {metric(expected, actual, samples)} | {sqnr(expected, actual)}"

    def row(label: str, recipe: Recipe) -> str:
        for source, mark in ((folder, ""), (work, " †")):
            try:
                with contextlib.redirect_stdout(sys.stderr):
                    recipe(source, work / "quantized.onnx")
                return f"| {label}{mark} | {figures(work / 'quantized.onnx')} |"
            except Exception as error:  # noqa: BLE001 - a tool's failure is a result too
                print(f"{label}{mark} fails: {error}", file=sys.stderr)
        return f"| {label} | | fails | |"

    print(f"\n| {name}, {len(samples)} samples | MB | {metric.__name__} | SQNR, dB |")
    print(f"|---|--:|--:|--:|\n| float | {figures(folder / 'model.onnx')} |")
    recipes = {f"Quantscope `{command}`": partial(ours, command) for command in commands}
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
