"""Text through a model's tokenizer."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quantscope import tokenizer
from quantscope.exchange import Answer, RefusalError, read_settings, report, require

if TYPE_CHECKING:
    from collections.abc import Iterator

PROMPTS = "config_sentence_transformers.json"
LONGEST_SENTENCE = 512
PASSAGE_LENGTH = 256
SENTENCES_PER_REPORT = 256
CHARACTERS_AT_ONCE = 1 << 18  # a tokenizer takes some hundred bytes for each
VISIBLE_SPACES = str.maketrans(" \n\t", "␣↵⇥")
# Where a cut changes no token, and failing that, where it changes the fewest.
BOUNDARIES = re.compile(r"(?<=\S\n)\S|(?<=\S) \S"), re.compile(r"(?<=\n)\S")


class Encoder:
    """A folder's tokenizer, and the answer that its tokens go to."""

    def __init__(self, folder: str, answer: Answer) -> None:
        """Load the tokenizer and the model's settings."""
        self.folder, self.answer = Path(folder), answer
        self.settings = read_settings(self.folder, "tokenizer_config.json")
        self.config = read_settings(self.folder, "config.json")
        self.tokenizer = tokenizer.load(self.folder)
        (self.numpy,) = require("numpy")

    def most_tokens(self) -> int | None:
        """Return the least of the limits that the model's files give to its positions."""
        limits = [self.config.get(key) for key in ("max_position_embeddings", "n_positions")]
        limits.append(self.settings.get("model_max_length"))
        numbers = [limit for limit in limits if isinstance(limit, (int, float))]
        return min((int(limit) for limit in numbers if 0 < limit < math.inf), default=None)

    def length(self, wanted: int, default: int) -> int:
        """Return the wanted number of tokens, or else the default within the model's limit."""
        most = self.most_tokens()
        if most and wanted > most:
            message = f"The model takes at most {most} tokens, and the sequence length is {wanted}."
            raise RefusalError(message)
        return wanted or min(default, most or default)

    def pad_id(self) -> int:
        """Return the id that the model is padded with."""
        token = tokenizer.token_in(self.settings, "pad_token")
        known = (
            self.tokenizer.pad_id,
            self.tokenizer.id_of(token) if token else None,
            self.config.get("pad_token_id"),
        )
        return next((number for number in known if number is not None), 0)

    def add(self, arrays: dict[str, list[int]], **facts: int) -> None:
        """Add a sample, and the text of its tokens."""
        for number in set(arrays["ids"]).difference(self.answer.tokens):
            text = self.tokenizer.text_of(number)
            self.answer.tokens[number] = text.strip() or text.translate(VISIBLE_SPACES)
        self.answer.add({k: self.numpy.array(v, "int64") for k, v in arrays.items()}, **facts)


def default_prompt(folder: Path) -> str:
    """Return what sentence-transformers puts before every text that is given no prompt."""
    settings = read_settings(folder, PROMPTS)
    return str((settings.get("prompts") or {}).get(settings.get("default_prompt_name")) or "")


def sentences(request: dict[str, Any], answer: Answer) -> None:
    """Make a sample of each sentence or pair, with the special tokens that the model expects."""
    encoder, rows = Encoder(request["folder"], answer), request["texts"]
    trained = read_settings(encoder.folder, "sentence_bert_config.json")
    default = trained.get("max_seq_length") or encoder.tokenizer.usual_length or LONGEST_SENTENCE
    length, prompt = encoder.length(request["length"], default), default_prompt(encoder.folder)
    pads_left, pad_id = encoder.tokenizer.pads_left, encoder.pad_id()
    fit = f"padded{' on the left' * pads_left} or cut to" if request["pad"] else "at most"
    answer.summary = f"{fit} {length} tokens; from {encoder.tokenizer.origin}"
    if prompt:
        answer.summary += f', after the prompt "{prompt}" of {PROMPTS}'

    def padded(values: list[int], filler: int) -> list[int]:
        padding = [filler] * (length - len(values) if request["pad"] else 0)
        return padding + values if pads_left else values + padding

    cut = 0
    for first, *rest in rows:
        row = [prompt + first, *rest]
        if trained.get("do_lower_case"):
            row = [each.lower() for each in row]
        ids, type_ids = encoder.tokenizer.encode(*row)
        if len(ids) > length:
            cut += 1
            ids, type_ids = encoder.tokenizer.encode(*row, limit=length)
        mask = padded([1] * len(ids), 0)
        encoder.add({"ids": padded(ids, pad_id), "mask": mask, "type_ids": padded(type_ids, 0)})
        if len(answer) % SENTENCES_PER_REPORT == 0:
            report(len(answer), len(rows))
    if cut:
        answer.notes.append(f"{cut} of {len(rows)} texts were cut to {length} tokens.")


def pieces(text: str) -> Iterator[str]:
    """Cut a long text between words, or else between lines, or else anywhere."""
    start = 0
    while start < len(text):
        least, most = start + CHARACTERS_AT_ONCE, start + 2 * CHARACTERS_AT_ONCE
        found = (boundary.search(text, least, most) for boundary in BOUNDARIES)
        end = next((each.start() for each in found if each), most if most >= len(text) else least)
        yield text[start:end]
        start = end


def passages(request: dict[str, Any], answer: Answer) -> None:
    """Cut running text into passages that each start as the model's texts do."""
    encoder, texts = Encoder(request["folder"], answer), request["texts"]
    length = encoder.length(request["length"], PASSAGE_LENGTH)
    answer.summary = f"passages of {length} tokens; from {encoder.tokenizer.origin}"
    probe, bare = (encoder.tokenizer.encode("a", special=each).ids for each in (True, False))
    opening = probe[: probe.index(bare[0])] if bare else []
    step = max(length - len(opening), 1)
    done, total = 0, sum(map(len, texts))
    rest: list[int] = []
    for number, text in enumerate(texts):
        for piece in pieces(text):
            ids = rest + encoder.tokenizer.encode(piece, special=False).ids
            whole = len(ids) - len(ids) % step
            for start in range(0, whole, step):
                encoder.add({"ids": opening + ids[start : start + step]}, text=number)
            rest = ids[whole:]
            done += len(piece)
            report(done, total)
    if len(answer) > 0:
        return
    if len(rest) <= 1 or request["pad"]:
        message = f"It holds {len(rest)} tokens, too few for a passage of {length}. Give more text."
        raise RefusalError(message)
    encoder.add({"ids": opening + rest}, text=0)
    answer.notes.append(f"The text has only {len(rest)} tokens, and so is one short passage.")
