"""Size, error and speed beside the best tool for each job, with the same calibration samples."""

from __future__ import annotations

import argparse
import contextlib
import logging
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import hub_models
import llama_cpp
import measures
import numpy as np
import recipes
from PIL import Image, ImageOps
from tokenizers import Tokenizer

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from hub_models import Array

    Recipe = Callable[[Path, Path], None]
    Row = tuple[
        str, float, list[float], float | None
    ]  # a tool, MB, errors, a share of the float time

PASSAGES = 8  # of each kind of text


def ours(*commands: str) -> dict[str, Recipe]:
    """Name Quantscope's commands."""
    return {f"`quantscope {command}`": partial(recipes.ours, command) for command in commands}


def contest(
    folder: Path,
    work: Path,
    error: Callable[[Array, Array], float],
    tools: dict[str, Recipe],
    *,
    on_webgpu: bool = False,
) -> Iterator[Row]:
    """Measure each tool's file on the evaluation samples."""
    samples = measures.feeds(folder / "evaluation.npz")
    original = measures.session(folder / "model.onnx")
    expected = measures.outputs(original, samples)
    yield "float32", measures.megabytes(folder / "model.onnx"), [0], None if on_webgpu else 1
    for number, (label, recipe) in enumerate(tools.items()):
        out = work / f"{number}.onnx"
        with contextlib.redirect_stdout(sys.stderr):
            recipe(folder, out)
        opened = measures.session(out, on_webgpu=on_webgpu)
        loss = error(expected, measures.outputs(opened, samples))
        share = None if on_webgpu else measures.latency([original, opened], samples[0])
        yield label, measures.megabytes(out), [loss], share


def classifier(work: Path, photos: Path) -> Iterator[Row]:
    """ResNet-18, KL."""
    files = sorted(file for file in photos.iterdir() if file.suffix.lower() in {".jpg", ".jpeg"})
    squares = (ImageOps.fit(Image.open(file).convert("RGB"), (256, 256)) for file in files)
    pixels = np.stack([square.crop((16, 16, 240, 240)) for square in squares]) / np.float32(255)
    pixels = (pixels - np.float32(hub_models.IMAGENET_MEAN)) / np.float32(
        hub_models.IMAGENET_DEVIATION
    )
    fitted = np.arange(len(files)) % 8 == 0
    for split, chosen in (("calibration", fitted), ("evaluation", ~fitted)):
        np.savez(work / f"{split}.npz", image=pixels[chosen].transpose(0, 3, 1, 2))
    shutil.copy(hub_models.folder_of("resnet18") / "model.onnx", work)
    tools = ours("quantize --target server", "tune --target server --max-size 6MB") | {
        "NNCF `quantize`": recipes.nncf_static,
        "ONNX Runtime `quantize_static`": recipes.ort_static,
    }
    return contest(work, work, measures.divergence, tools)


def embedder(work: Path) -> Iterator[Row]:
    """MiniLM, 1 - cosine."""
    tools = ours(
        "quantize --target server --rounding gptq", "tune --target server --max-size 16MB"
    ) | {
        "ONNX Runtime `quantize_dynamic`, fused": recipes.ort_dynamic,
        "NNCF `quantize`, with SmoothQuant": partial(recipes.nncf_static, is_transformer=True),
    }
    return contest(hub_models.folder_of("minilm"), work, measures.cosine_loss, tools)


def second_halves(folder: Path, passages: Array) -> Array:
    """Return the logits that llama.cpp scores: from the middle of each passage on."""
    opened = measures.session(folder / "model.onnx")
    empty = np.zeros((1, 3, 0, 64), np.float32)
    cache = {port.name: empty for port in opened.get_inputs() if port.name.startswith("past")}
    samples = [
        {"input_ids": ids, "attention_mask": np.ones_like(ids), **cache}
        for ids in passages[:, None]
    ]
    return measures.outputs(opened, samples)[:, hub_models.PASSAGE_TOKENS // 2 : -1]


def language_model(work: Path) -> Iterator[Row]:
    """SmolLM2-135M, KL on prose and on code."""
    folder = hub_models.folder_of("smollm2")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    for split in ("calibration", "evaluation"):
        ids = np.load(folder / f"{split}.npz")["input_ids"]
        (work / f"{split}.txt").write_text(tokenizer.decode(ids.ravel().tolist()))
    texts = [work / "evaluation.txt", folder / "code.txt"]
    tokens = (tokenizer.encode(text.read_text()).ids for text in texts)
    passages = [
        np.reshape(ids[: PASSAGES * hub_models.PASSAGE_TOKENS], (PASSAGES, -1)) for ids in tokens
    ]
    expected = [second_halves(folder, each) for each in passages]

    def row(label: str, out: Path) -> Row:
        actual = (second_halves(out, each) for each in passages)
        errors = list(map(measures.divergence, expected, actual))
        share = measures.token_seconds(out) / measures.token_seconds(folder)
        return label, measures.megabytes(out / "model.onnx"), errors, share

    yield "float32", measures.megabytes(folder / "model.onnx"), [0, 0], 1
    for number, command in enumerate(("quantize", "tune --max-size 105MB")):
        recipes.ours(f"{command} --target transformers --layout genai", folder, work / str(number))
        yield row(f"`quantscope {command}`", work / str(number))
    best = (
        "algo_config=k_quant",
        "matmul_mixed_precision=last_matmul:int8",
        "shared_embeddings=true",
    )
    hub_models.build_for_genai("int4", work / "builder", *best)
    yield row("onnxruntime-genai's builder, `k_quant`", work / "builder")

    llama = llama_cpp.Contender(work, work / "calibration.txt", texts, PASSAGES)
    for logits, ids, theirs in zip(expected, passages, llama.perplexities, strict=True):
        taken = np.take_along_axis(
            measures.log_softmax(logits), ids[:, -logits.shape[1] :, None], 2
        )
        if not np.isclose(np.exp(-taken.mean()), theirs, rtol=0.01):
            sys.exit(
                "llama.cpp's float model has another perplexity, so the two do not score the same."
            )
    for kind in ("IQ4_NL", "Q4_K_M"):
        # conda-forge's build uses no AVX, so its time would say nothing of the tool.
        yield f"llama.cpp `{kind}`", *llama.measure(kind), None


def float16(work: Path) -> Iterator[Row]:
    """SmolLM2-135M in float16, KL on WebGPU."""
    tools = ours("quantize --target webgpu --precision fp16 --weights fp16") | {
        "ONNX Runtime `convert_float_to_float16`": recipes.ort_float16,
        "The same, after its transformer optimizer": recipes.ort_fused_float16,
    }
    folder = hub_models.folder_of("smollm2_exported")
    return contest(folder, work, measures.divergence, tools, on_webgpu=True)


def main() -> None:
    """Print a table for each of the jobs that are named, or for all."""
    jobs = {job.__name__: job for job in (classifier, embedder, language_model, float16)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=", ".join(jobs))
    parser.add_argument("--photos", type=Path, help="photographs of ImageNet's classes")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in arguments.jobs or jobs:
        if name == "classifier" and not arguments.photos:
            print("The classifier is left out, since it needs --photos.", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as work:
            given = [arguments.photos] if name == "classifier" else []
            rows = jobs[name](Path(work), *given)
            print(f"\n| {jobs[name].__doc__} | MB | Error | Time |\n|---|--:|--:|--:|")
            for label, size, errors, share in rows:
                error = "; ".join(f"{each:.2g}" for each in errors)
                time = "" if share is None else f"{share:.2f}"
                print(f"| {label} | {size:.1f} | {error} | {time} |", flush=True)


if __name__ == "__main__":
    main()
