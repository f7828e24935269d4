"""Turn text, images or sound into tensors with a model's own libraries.

The program starts this module in a folder that holds request.json, and then reads arrays.bin and
answer.json there. Exit status 2 comes with a line for the user on standard error.
"""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from quantscope import images, sound, text
from quantscope.exchange import Answer, RefusalError

TASKS = {
    "sentences": text.sentences,
    "passages": text.passages,
    "features": sound.features,
    "pictures": images.pictures,
}

# Nothing is downloaded, and transformers starts much sooner without the frameworks.
ENVIRONMENT = {
    "HF_HUB_OFFLINE": "1",
    "TRANSFORMERS_VERBOSITY": "error",
    "TOKENIZERS_PARALLELISM": "false",
    "USE_TORCH": "0",
    "USE_TF": "0",
    "USE_FLAX": "0",
}


def main() -> int:
    """Answer the request in the working folder."""
    os.environ.update(ENVIRONMENT)
    request = json.loads(Path("request.json").read_bytes())
    try:
        with Path("arrays.bin").open("wb") as arrays:
            answer = Answer(arrays)
            TASKS[request["task"]](request, answer)
        answer.write_index(Path("answer.json"))
    except RefusalError as refusal:
        print(refusal, file=sys.stderr)
    except Exception as error:  # noqa: BLE001 - tokenizers raises nothing more specific
        cause = " ".join(str(error).split())[:400]
        print(f"The model's preprocessing in {request['folder']} failed: {cause}", file=sys.stderr)
    else:
        return 0
    return 2


if __name__ == "__main__":
    sys.exit(main())
