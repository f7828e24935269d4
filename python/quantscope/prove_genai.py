"""Generate from a folder in onnxruntime-genai, on the CPU, and time its tokens."""

from __future__ import annotations

import statistics
import sys
import time
from pathlib import Path
from typing import Any

from quantscope.exchange import require
from quantscope.proof import Proof, main

MOST_TOKENS = 24  # of the prompt, and again of those that are generated


def prove(proof: Proof) -> None:
    """Generate behind the first sample's tokens, and hold that against one pass over all."""
    (genai,) = require("onnxruntime_genai")
    proof.begin("onnxruntime-genai", genai.__version__, "CPU")
    folder = proof.request["model"]
    config = genai.Config(folder)
    config.clear_providers()
    model = genai.Model(config)
    (tokens,) = next(proof.feeds()).values()
    room = int(genai.GeneratorParams(model).get_search_options()["max_length"]) // 2
    prompt = tokens.ravel()[: min(room, MOST_TOKENS)].astype("int32")
    length = len(prompt) + min(room, MOST_TOKENS)

    def start(opening: Any) -> Any:  # noqa: ANN401 - the library is optional, and so are its types
        settings = genai.GeneratorParams(model)
        settings.set_search_options(do_sample=False, min_length=length, max_length=length)
        generator = genai.Generator(model, settings)
        generator.append_tokens(opening)
        return generator

    generator, seconds, stepped = start(prompt), [], []
    for _ in range(length - len(prompt) - 1):
        begun = time.perf_counter()
        generator.generate_next_token()
        logits = generator.get_logits()  # it runs the model only when it is asked
        seconds.append(time.perf_counter() - begun)
        stepped.append(logits.ravel().argmax())
    whole = start(generator.get_sequence(0)).get_output("logits")[0, len(prompt) :].argmax(-1)
    if len(whole) == len(stepped) and 2 * (whole == stepped).sum() < len(stepped):
        message = "Through its cache it picks other tokens than in one pass over the same text."
        raise ValueError(message)
    proof.answer["tokens_per_second"] = 1 / statistics.median(seconds)
    try:
        if Path(folder, "tokenizer.json").exists():
            genai.Tokenizer(model).encode("A")
    except RuntimeError as error:
        proof.answer["warning"] = f"onnxruntime-genai does not load the tokenizer. {error}"


if __name__ == "__main__":
    sys.exit(main(prove))
