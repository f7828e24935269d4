"""Pictures through a model's image processor."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any, BinaryIO

from quantscope.exchange import Answer, RefusalError, report, require, stage_processor

INSTEAD = "unless you give --resize or --crop, with --mean and --std"
PILLOW_FILTERS = {"bilinear": 2, "bicubic": 3}


def load_processor(request: dict[str, Any]) -> Any:  # noqa: ANN401
    """Return the class that the folder names, with the user's settings over its own."""
    try:
        _, _, transformers = require("numpy", "PIL", "transformers")
    except RefusalError as missing:
        message = f"{request['file']} needs transformers' own processor, {INSTEAD}. {missing}"
        raise RefusalError(message) from missing
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(
            stage_processor(request), local_files_only=True, trust_remote_code=False, use_fast=False
        )
    except (ImportError, KeyError, OSError, ValueError) as error:
        cause = " ".join(str(error).split())[:200]
        message = (
            f"transformers {transformers.__version__} has no processor for {request['file']} "
            f"({cause}). Code from a model's folder is never run. "
            f"It needs a newer release, {INSTEAD}."
        )
        raise RefusalError(message) from error
    for name, values in (("image_mean", request["mean"]), ("image_std", request["std"])):
        if values:
            setattr(processor, name, values * 3 if len(values) == 1 else values)
            processor.do_normalize = True
    if request["filter"]:
        processor.resample = PILLOW_FILTERS[request["filter"]]
    return processor


def open_picture(entry: str | list[int], stored: BinaryIO) -> Any:  # noqa: ANN401
    """Return an upright RGB picture, from its path or from the next bytes of this shape."""
    numpy, image, operations = map(importlib.import_module, ("numpy", "PIL.Image", "PIL.ImageOps"))
    if isinstance(entry, list):
        bands = numpy.fromfile(stored, numpy.uint8, numpy.prod(entry)).reshape(entry)
        return image.fromarray(bands[..., 0] if entry[-1] == 1 else bands).convert("RGB")
    try:
        with image.open(entry) as picture:
            return operations.exif_transpose(picture).convert("RGB")
    except (OSError, image.DecompressionBombError) as error:
        message = f"Pillow cannot read {entry} ({error}). Replace or remove it."
        raise RefusalError(message) from error


def fitted(picture: Any, request: dict[str, Any], resample: int) -> Any:  # noqa: ANN401
    """Resize and crop as the user's settings say, or else to the size that the model fixes."""
    resize, crop = request["resize"], request["crop"]
    if resize and not resize[1]:
        resize = [side * resize[0] // min(picture.size) for side in picture.size]
        crop = crop or request["fixed"]
    if resize or not crop:
        picture = picture.resize(resize or request["fixed"], resample)
    if not crop:
        return picture
    width, height = crop[0], crop[1] or crop[0]
    left, top = round((picture.width - width) / 2), round((picture.height - height) / 2)
    return picture.crop((left, top, left + width, top + height))


def pictures(request: dict[str, Any], answer: Answer) -> None:
    """Make a sample of each picture, with every array that the processor gives."""
    processor = load_processor(request)
    name = type(processor).__name__
    answer.summary = f"through {name} in Python"
    pixels = processor.model_input_names[0]
    is_fitted = bool(request["resize"] or request["crop"])

    def process(picture: Any) -> dict[str, Any]:  # noqa: ANN401
        if is_fitted:
            processor.do_resize = processor.do_center_crop = False
            picture = fitted(picture, request, int(getattr(processor, "resample", 2)))
        made = processor(picture, return_tensors="np", input_data_format="channels_last")
        arrays = {key: values for key, values in made.items() if hasattr(values, "shape")}
        return {key: values[0] if len(values) == 1 else values for key, values in arrays.items()}

    with Path("pictures.bin").open("rb") as stored:
        for entry in request["pictures"]:
            picture = open_picture(entry, stored)
            arrays = process(picture)
            size = list(arrays[pixels].shape[:0:-1])
            if (
                not is_fitted
                and len(size) == len(request["fixed"] or ())
                and size != request["fixed"]
            ):
                is_fitted = True
                arrays = process(picture)
                answer.notes.append(
                    f"The model fixes another size than {name} gives, and gets its own."
                )
            if request["bgr"]:
                arrays[pixels] = arrays[pixels][..., ::-1, :, :]
            added = answer.add(arrays)
            added.update(
                {"=pixels": added[pixels], "=width": picture.width, "=height": picture.height}
            )
            report(len(answer), len(request["pictures"]))
