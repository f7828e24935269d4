"""Run a model in OpenVINO on the CPU, time it beside the float model, and count its kernels."""

from __future__ import annotations

import sys
import time
from collections import Counter
from typing import Any

from quantscope.exchange import require
from quantscope.proof import Proof, main

# By default it computes in bf16 on some processors, so figures would depend on the machine.
SETTINGS = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
PRODUCTS = {"Convolution", "Deconvolution", "FullyConnected", "RNNCell", "RNNSeq"}
FEWEST_TURNS, MOST_TURNS, BUDGET_SECONDS = 3, 60, 0.8


def kernel_kind(node: Any) -> str:  # noqa: ANN401 - OpenVINO is optional, and so are its types
    """Tell what a product of the compiled graph computes on."""
    if node.get_rt_info()["runtimePrecision"].astype(str) in {"u8", "i8"}:
        return "integer"
    return "floating" if node.get_input_element_type(1).is_real() else "packed"


def take_turns(requests: list[Any], feed: dict[str, Any]) -> list[list[float]]:
    """Time both models in turns, so that the machine's load strikes them alike."""
    turns: list[list[float]] = []
    while len(turns) <= FEWEST_TURNS or (
        len(turns) < MOST_TURNS and sum(map(sum, turns)) < BUDGET_SECONDS
    ):
        turns.append([])
        for request in requests:
            start = time.perf_counter()
            request.infer(feed, share_outputs=True)
            turns[-1].append(time.perf_counter() - start)
    return [[1000 * seconds for seconds in turn] for turn in turns[1:]]  # the first warms up


def prove(proof: Proof) -> None:
    """Run the samples."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # its import then fails, harmlessly
    (openvino,) = require("openvino")
    proof.begin("OpenVINO", openvino.__version__.split("-")[0], "CPU")
    core = openvino.Core()
    compiled = core.compile_model(proof.request["model"], "CPU", SETTINGS)
    request = compiled.create_infer_request()
    names = {name for port in compiled.inputs for name in port.get_names()}
    first = None
    for given in proof.feeds():
        feed = {name: values for name, values in given.items() if name in names}
        first = first or feed
        proof.add_outputs(list(request.infer(feed).to_tuple()))

    nodes = compiled.get_runtime_model().get_ordered_ops()
    products = [node for node in nodes if node.get_rt_info()["layerType"].astype(str) in PRODUCTS]
    proof.answer["kernels"] = Counter(map(kernel_kind, products))
    if first and proof.request["baseline"]:
        baseline = core.compile_model(
            proof.request["baseline"], "CPU", SETTINGS
        ).create_infer_request()
        proof.answer["turns"] = take_turns([baseline, request], first)


if __name__ == "__main__":
    sys.exit(main(prove))
