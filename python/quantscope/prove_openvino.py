"""Run a model in OpenVINO on the CPU, time it beside the float model, and count its kernels."""

from __future__ import annotations

import sys
from collections import Counter
from functools import partial
from typing import Any

from quantscope.exchange import require
from quantscope.proof import Proof, main, take_turns

# By default it computes in bf16 on some processors, so figures would depend on the machine.
SETTINGS = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
PRODUCTS = {"Convolution", "Deconvolution", "FullyConnected", "RNNCell", "RNNSeq"}


def kernel_kind(node: Any) -> str:  # noqa: ANN401 - OpenVINO is optional, and so are its types
    """Tell what a product of the compiled graph computes on."""
    if node.get_rt_info()["runtimePrecision"].astype(str) in {"u8", "i8"}:
        return "integer"
    return "floating" if node.get_input_element_type(1).is_real() else "packed"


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
        proof.answer["turns"] = take_turns(
            [partial(each.infer, first, share_outputs=True) for each in (baseline, request)]
        )


if __name__ == "__main__":
    sys.exit(main(prove))
