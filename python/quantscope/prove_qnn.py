"""Compile a model for Qualcomm's NPU, on any machine, and tell what stays on the CPU."""

from __future__ import annotations

import os
import resource
import sys
from collections import Counter

from quantscope.exchange import require
from quantscope.proof import Proof, main

# The provider leaves the conversion of the graph's inputs and outputs to the CPU on purpose.
CONVERSIONS = {"QuantizeLinear", "DequantizeLinear"}


def prove(proof: Proof) -> None:
    """Compile the model as for a context binary."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    ort, qnn = require("onnxruntime", "onnxruntime_qnn")
    ort.register_execution_provider_library(qnn.EP_NAME, qnn.get_library_path())
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("ep.context_enable", "1")
    options.add_session_config_entry("ep.context_file_path", "context.onnx")
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    devices = [device for device in ort.get_ep_devices() if device.ep_name == qnn.EP_NAME]
    options.add_provider_for_devices(devices, {"backend_path": qnn.get_qnn_htp_path()})

    # On some graphs the compiler takes all the memory there is. Under a limit it fails instead.
    _, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if hard == resource.RLIM_INFINITY or proof.request["memory"] < hard:
        resource.setrlimit(resource.RLIMIT_DATA, (proof.request["memory"], hard))
    proof.begin("QNN", qnn.__version__, "Hexagon NPU")
    session = ort.InferenceSession(proof.request["model"], options, enable_fallback=False)
    parts = session.get_provider_graph_assignment_info()
    taken = [part for part in parts if part.ep_name == qnn.EP_NAME]
    left = [
        node.op_type for part in parts if part.ep_name != qnn.EP_NAME for node in part.get_nodes()
    ]
    proof.answer |= {
        "parts": len(taken),
        "taken": sum(len(part.get_nodes()) for part in taken),
        "left": Counter(op for op in left if op not in CONVERSIONS),
    }


if __name__ == "__main__":
    sys.exit(main(prove))
