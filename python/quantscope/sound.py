"""Recordings through a model's feature extractor."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from quantscope.exchange import Answer, report, require, stage_processor


def features(request: dict[str, Any], answer: Answer) -> None:
    """Extract the features of each waveform in waves.bin, with its mask if the model takes one."""
    numpy, transformers = require("numpy", "transformers")
    extractor = transformers.AutoFeatureExtractor.from_pretrained(
        stage_processor(request), local_files_only=True, trust_remote_code=False
    )
    answer.summary = f"through {type(extractor).__name__}"
    options = {"return_attention_mask": True} if request["mask"] else {}
    with Path("waves.bin").open("rb") as waves:
        for length in request["lengths"]:
            wave = numpy.fromfile(waves, numpy.float32, length)
            made = extractor(wave, sampling_rate=request["rate"], return_tensors="np", **options)
            arrays = {"features": made[extractor.model_input_names[0]][0]}
            if request["mask"] and "attention_mask" in made:
                arrays["mask"] = made["attention_mask"][0]
            answer.add(arrays)
            report(len(answer), len(request["lengths"]))
