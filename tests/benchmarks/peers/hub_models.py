"""Download public models by name, and write each as ONNX with its samples.

The samples need no download: crops of scikit-image's photographs, and the prose of Python's
language reference. Calibration and evaluation samples share no picture and no passage.
"""

from __future__ import annotations

import re
import shutil
import sys
from pathlib import Path
from pydoc_data.topics import topics
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import onnx
import skimage.data
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from PIL import Image
from safetensors.numpy import load_file
from tokenizers import Tokenizer

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]

PHOTOGRAPHS = {
    "calibration": ("astronaut", "chelsea", "rocket", "brick", "coins"),
    "evaluation": ("coffee", "camera", "immunohistochemistry", "grass", "hubble_deep_field"),
}
IMAGE_COUNTS = {"calibration": 64, "evaluation": 200}
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
GPT_TOKENS, GPT_HEADS, GPT_WIDTH = 128, 12, 768
SMOL_BLOCKS, SMOL_HEADS, SMOL_CACHE_HEADS, SMOL_HEAD_SIZE = 30, 9, 3, 64


class Graph:
    """An ONNX graph under construction, over a checkpoint's tensors."""

    def __init__(self, repository: str) -> None:
        """Download the checkpoint."""
        stored = load_file(hf_hub_download(repository, "model.safetensors"))
        self.checkpoint = {name: array.astype(np.float32) for name, array in stored.items()}
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: dict[str, Array] = {}
        self.more_inputs: list[onnx.ValueInfoProto] = []
        self.more_outputs: list[onnx.ValueInfoProto] = []

    def op(self, kind: str, *inputs: str | Array, **attributes: object) -> str:
        """Add a node whose inputs are values, checkpoint tensors or arrays."""
        names = []
        for each in inputs:
            name = each if isinstance(each, str) else f"constant_{len(self.tensors)}"
            if not isinstance(each, str) or name in self.checkpoint:
                self.tensors[name] = self.checkpoint.get(name, each)
            names.append(name)
        output = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], output, **attributes))
        return output

    def save(self, path: Path, fed: onnx.ValueInfoProto, output_shape: list[int | str]) -> None:
        """Write the model; its last node yields the logits."""
        self.nodes[-1].output[0] = "logits"
        logits = helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, output_shape)
        tensors = [numpy_helper.from_array(array, name) for name, array in self.tensors.items()]
        inputs, outputs = [fed, *self.more_inputs], [logits, *self.more_outputs]
        graph = helper.make_graph(self.nodes, path.parent.name, inputs, outputs, tensors)
        domains = sorted({node.domain for node in self.nodes})
        opsets = [helper.make_opsetid(domain, 1 if domain else 21) for domain in domains]
        onnx.save(helper.make_model(graph, ir_version=10, opset_imports=opsets), path)


def write_photographs(folder: Path) -> None:
    """Write seeded crops as PNG files, and as the arrays that the network takes."""
    random = np.random.default_rng(0)
    for split, names in PHOTOGRAPHS.items():
        (folder / split).mkdir(exist_ok=True)
        pictures = [Image.fromarray(getattr(skimage.data, name)()).convert("RGB") for name in names]
        crops = []
        for i in range(IMAGE_COUNTS[split]):
            picture = pictures[i % len(pictures)]
            side = int(min(picture.size) * random.uniform(0.4, 1))
            left, top = (int(random.integers(0, size - side + 1)) for size in picture.size)
            crops.append(picture.resize((224, 224), box=(left, top, left + side, top + side)))
            crops[-1].save(folder / split / f"{i}.png")
        pixels = (np.stack(crops) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
        np.savez(folder / f"{split}.npz", image=pixels.transpose(0, 3, 1, 2).astype(np.float32))


def write_passages(folder: Path, repository: str, length: int, count: int) -> dict[str, Array]:
    """Return token ids for both splits, after writing them as `input_ids`."""
    paragraphs = {" ".join(part.split()) for text in topics.values() for part in text.split("\n\n")}
    prose = sorted(p for p in paragraphs if re.fullmatch(r"[A-Z][\w ,.;:'\"()*-]{200,}", p))
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(length)
    rows = [tokenizer.encode(" ".join(prose[i : i + 4])).ids for i in range(0, len(prose), 4)]
    ids = np.array([row for row in rows if len(row) == length], np.int64)
    splits = {"calibration": ids[0::2][:count], "evaluation": ids[1::2][:count]}
    for split, each in splits.items():
        np.savez(folder / f"{split}.npz", input_ids=each)
    return splits


def minilm(folder: Path) -> None:
    """Write Xenova/all-MiniLM-L6-v2 as it is published."""
    repository = "Xenova/all-MiniLM-L6-v2"
    for split, ids in write_passages(folder, repository, 64, 32).items():
        others = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        np.savez(folder / f"{split}.npz", input_ids=ids, **others)
    shutil.copyfile(hf_hub_download(repository, "onnx/model.onnx"), folder / "model.onnx")


def resnet18(folder: Path) -> None:
    """Write timm/resnet18.a1_in1k, its normalizations folded as an exporter would."""
    write_photographs(folder)
    graph = Graph("timm/resnet18.a1_in1k")
    stored = graph.checkpoint

    def convolve(x: str, conv: str, norm: str, stride: int = 1) -> str:
        gain = stored[f"{norm}.weight"] / np.sqrt(stored[f"{norm}.running_var"] + 1e-5)
        stored[f"{conv}.bias"] = stored[f"{norm}.bias"] - gain * stored[f"{norm}.running_mean"]
        weight = stored[f"{conv}.weight"] = stored[f"{conv}.weight"] * gain[:, None, None, None]
        geometry = {"pads": [weight.shape[-1] // 2] * 4, "strides": [stride] * 2}
        return graph.op("Conv", x, f"{conv}.weight", f"{conv}.bias", **geometry)

    x = graph.op("Relu", convolve("image", "conv1", "bn1", 2))
    x = graph.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for block in (f"layer{stage}.{i}" for stage in range(1, 5) for i in range(2)):
        stride = 2 if f"{block}.downsample.0.weight" in stored else 1
        y = graph.op("Relu", convolve(x, f"{block}.conv1", f"{block}.bn1", stride))
        y = convolve(y, f"{block}.conv2", f"{block}.bn2")
        if stride > 1:
            x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = graph.op("Relu", graph.op("Add", y, x))
    x = graph.op("Flatten", graph.op("GlobalAveragePool", x))
    graph.op("Gemm", x, "fc.weight", "fc.bias", transB=1)
    fed = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 3, 224, 224])
    graph.save(folder / "model.onnx", fed, ["batch", 1000])


def distilgpt2(folder: Path) -> None:
    """Write distilbert/distilgpt2 for passages of a fixed length, its embedding tied."""
    write_passages(folder, "distilbert/distilgpt2", GPT_TOKENS, 32)
    graph = Graph("distilbert/distilgpt2")
    op, head = graph.op, GPT_WIDTH // GPT_HEADS
    future = np.triu(np.full((GPT_TOKENS, GPT_TOKENS), -1e9, np.float32), 1)

    def normalize(x: str, name: str) -> str:
        return op("LayerNormalization", x, f"{name}.weight", f"{name}.bias")

    def dense(x: str, name: str) -> str:
        return op("Add", op("MatMul", x, f"{name}.weight"), f"{name}.bias")

    def attend(x: str) -> str:
        split = op("Reshape", x, np.array([0, 0, 3, GPT_HEADS, head]))
        query, key, value = (
            op("Transpose", op("Gather", split, np.array(i), axis=2), perm=order)
            for i, order in enumerate(([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]))
        )
        scores = op("Mul", op("MatMul", query, key), np.array(head**-0.5, np.float32))
        mixed = op("MatMul", op("Softmax", op("Add", scores, future)), value)
        return op("Reshape", op("Transpose", mixed, perm=[0, 2, 1, 3]), np.array([0, 0, -1]))

    table = "transformer.wte.weight"
    positions = graph.checkpoint["transformer.wpe.weight"][:GPT_TOKENS]
    x = op("Add", op("Gather", table, "input_ids"), positions)
    for block in (f"transformer.h.{i}" for i in range(6)):
        y = attend(dense(normalize(x, f"{block}.ln_1"), f"{block}.attn.c_attn"))
        x = op("Add", x, dense(y, f"{block}.attn.c_proj"))
        y = dense(normalize(x, f"{block}.ln_2"), f"{block}.mlp.c_fc")
        x = op("Add", x, dense(op("Gelu", y, approximate="tanh"), f"{block}.mlp.c_proj"))
    op("MatMul", normalize(x, "transformer.ln_f"), op("Transpose", table, perm=[1, 0]))
    fed = helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, ["batch", GPT_TOKENS])
    graph.save(folder / "model.onnx", fed, ["batch", GPT_TOKENS, 50257])


def smollm2(folder: Path) -> None:
    """Write HuggingFaceTB/SmolLM2-135M-Instruct with a key-value cache and fused attention."""
    repository = "HuggingFaceTB/SmolLM2-135M-Instruct"
    write_passages(folder, repository, 256, 32)
    graph = Graph(repository)
    op, port = graph.op, helper.make_tensor_value_info
    turns = 1e5 ** -np.arange(0, 1, 2 / SMOL_HEAD_SIZE)
    angles = np.outer(np.arange(2048), turns).astype(np.float32)
    graph.tensors |= {"cos_cache": np.cos(angles), "sin_cache": np.sin(angles)}
    graph.more_inputs.append(port("attention_mask", onnx.TensorProto.INT64, ["batch", "total"]))
    lengths = op("ReduceSum", "attention_mask", np.array([1]), keepdims=0)
    last = op("Cast", op("Sub", lengths, np.array(1)), to=onnx.TensorProto.INT32)
    total = op("Gather", op("Shape", "attention_mask"), np.array(1))
    sizes = (last, op("Cast", total, to=onnx.TensorProto.INT32), "cos_cache", "sin_cache")

    def normalize(x: str, name: str) -> str:
        mean = op("ReduceMean", op("Mul", x, x), np.array([-1]))
        root = op("Sqrt", op("Add", mean, np.array(1e-5, np.float32)))
        return op("Mul", op("Div", x, root), f"{name}.weight")

    def dense(x: str, name: str) -> str:
        graph.checkpoint[f"{name}.weight"] = graph.checkpoint[f"{name}.weight"].T
        return op("MatMul", x, f"{name}.weight")

    def attend(x: str, block: int) -> str:
        heads = [dense(x, f"model.layers.{block}.self_attn.{part}_proj") for part in "qkv"]
        past = [f"past_key_values.{block}.{part}" for part in ("key", "value")]
        present = [f"present.{block}.{part}" for part in ("key", "value")]
        counts = {"num_heads": SMOL_HEADS, "kv_num_heads": SMOL_CACHE_HEADS}
        mixed = op("GroupQueryAttention", *heads, *past, *sizes, do_rotary=1, **counts)
        graph.nodes[-1].domain = "com.microsoft"
        graph.nodes[-1].output.extend(present)
        for ports, names, length in (
            (graph.more_inputs, past, "past_sequence_length"),
            (graph.more_outputs, present, "total"),
        ):
            shape: list[int | str] = ["batch", SMOL_CACHE_HEADS, length, SMOL_HEAD_SIZE]
            ports.extend(port(name, onnx.TensorProto.FLOAT, shape) for name in names)
        return mixed

    table = "model.embed_tokens.weight"
    x = op("Gather", table, "input_ids")
    for i in range(SMOL_BLOCKS):
        block = f"model.layers.{i}"
        y = attend(normalize(x, f"{block}.input_layernorm"), i)
        x = op("Add", x, dense(y, f"{block}.self_attn.o_proj"))
        y = normalize(x, f"{block}.post_attention_layernorm")
        gate = dense(y, f"{block}.mlp.gate_proj")
        y = op("Mul", op("Mul", gate, op("Sigmoid", gate)), dense(y, f"{block}.mlp.up_proj"))
        x = op("Add", x, dense(y, f"{block}.mlp.down_proj"))
    op("MatMul", normalize(x, "model.norm"), op("Transpose", table, perm=[1, 0]))
    fed = port("input_ids", onnx.TensorProto.INT64, ["batch", "tokens"])
    graph.save(folder / "model.onnx", fed, ["batch", "tokens", len(graph.checkpoint[table])])


def folder_of(name: str) -> Path:
    """Return the folder that holds a model and its samples, after making it if need be."""
    folder = Path(__file__).resolve().parents[3] / "build" / "models" / name
    if not (folder / "model.onnx").exists():
        folder.mkdir(parents=True, exist_ok=True)
        {maker.__name__: maker for maker in (minilm, resnet18, distilgpt2, smollm2)}[name](folder)
    return folder


if __name__ == "__main__":
    sys.stdout.write(f"{folder_of(sys.argv[1])}\n")
