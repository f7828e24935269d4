"""Text through a model's tokenizer."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quantscope.exchange import Answer, RefusalError, read_settings, report, require

if TYPE_CHECKING:
    from collections.abc import Iterator

LONGEST_SENTENCE = 512
PASSAGE_LENGTH = 256
SENTENCES_AT_ONCE = 256
CHARACTERS_AT_ONCE = 1 << 18  # a tokenizer takes some hundred bytes for each
LINE_START = re.compile(r"(?<=\S\n)\S|(?<=\S) \S")  # where a cut changes no token


class Encoder:
    """A folder's tokenizer, and the answer that its tokens go to."""

    def __init__(self, folder: str, answer: Answer) -> None:
        """Load tokenizer.json, or have transformers make one of an older vocabulary."""
        self.folder, self.answer = Path(folder), answer
        self.settings = read_settings(self.folder, "tokenizer_config.json")
        self.config = read_settings(self.folder, "config.json")
        self.numpy, tokenizers = require("numpy", "tokenizers")
        if (self.folder / "tokenizer.json").is_file():
            stored = (self.folder / "tokenizer.json").read_text(encoding="utf-8-sig")
            self.tokenizer = tokenizers.Tokenizer.from_str(stored)
        else:
            (transformers,) = require("transformers")
            loaded = transformers.AutoTokenizer.from_pretrained(
                folder, local_files_only=True, trust_remote_code=False
            )
            if not hasattr(loaded, "backend_tokenizer"):
                message = f"The tokenizer in {folder} has no tokenizer.json form. Give token ids."
                raise RefusalError(message)
            self.tokenizer = loaded.backend_tokenizer

    def most_tokens(self) -> int | None:
        """Return the least of the limits that the model's files give to its positions."""
        limits = [self.config.get(key) for key in ("max_position_embeddings", "n_positions")]
        limits.append(self.settings.get("model_max_length"))
        return min(
            (int(limit) for limit in limits if isinstance(limit, (int, float))), default=None
        )

    def length(self, wanted: int, default: int) -> int:
        """Return the wanted number of tokens, or else the default within the model's limit."""
        most = self.most_tokens()
        if most and wanted > most:
            message = f"The model takes at most {most} tokens, and the sequence length is {wanted}."
            raise RefusalError(message)
        return wanted or min(default, most or default)

    def pad_id(self) -> int:
        """Return the id that the model is padded with."""
        token = self.settings.get("pad_token")
        token = token.get("content") if isinstance(token, dict) else token
        known = (
            (self.tokenizer.padding or {}).get("pad_id"),
            self.tokenizer.token_to_id(token) if token else None,
            self.config.get("pad_token_id"),
        )
        return next((number for number in known if number is not None), 0)

    def add(self, arrays: dict[str, list[int]], **facts: int) -> None:
        """Add a sample, and the text of its tokens."""
        for number in set(arrays["ids"]).difference(self.answer.tokens):
            text = self.tokenizer.decode([number], skip_special_tokens=False).strip()
            self.answer.tokens[number] = text or self.tokenizer.id_to_token(number) or "?"
        self.answer.add({k: self.numpy.array(v, "int64") for k, v in arrays.items()}, **facts)


def sentences(request: dict[str, Any], answer: Answer) -> None:
    """Make a sample of each sentence or pair, with the special tokens that the model expects."""
    encoder = Encoder(request["folder"], answer)
    tokenizer, rows = encoder.tokenizer, request["texts"]
    trained = read_settings(encoder.folder, "sentence_bert_config.json").get("max_seq_length")
    default = trained or (tokenizer.truncation or {}).get("max_length") or LONGEST_SENTENCE
    length = encoder.length(request["length"], default)
    pad_id = encoder.pad_id()
    tokenizer.no_padding()
    tokenizer.no_truncation()
    cut = 0
    for start in range(0, len(rows), SENTENCES_AT_ONCE):
        for row in rows[start : start + SENTENCES_AT_ONCE]:
            encoding = tokenizer.encode(*row)
            if len(encoding) > length:
                cut += 1
                tokenizer.enable_truncation(length)
                encoding = tokenizer.encode(*row)
                tokenizer.no_truncation()
            if request["pad"]:
                encoding.pad(length, pad_id=pad_id)
            mask, types = encoding.attention_mask, encoding.type_ids
            encoder.add({"ids": encoding.ids, "mask": mask, "type_ids": types})
        report(len(answer), len(rows))
    if cut:
        answer.notes.append(f"{cut} of {len(rows)} texts were cut to {length} tokens.")


def pieces(text: str) -> Iterator[str]:
    """Cut a long text between words."""
    start = 0
    while start < len(text):
        boundary = LINE_START.search(text, start + CHARACTERS_AT_ONCE)
        end = boundary.start() if boundary else len(text)
        yield text[start:end]
        start = end


def passages(request: dict[str, Any], answer: Answer) -> None:
    """Cut running text into passages that each start as the model's texts do."""
    encoder = Encoder(request["folder"], answer)
    tokenizer, texts = encoder.tokenizer, request["texts"]
    length = encoder.length(request["length"], PASSAGE_LENGTH)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    probe = tokenizer.encode("a")
    opening = probe.ids[: [*probe.special_tokens_mask, 0].index(0)]
    step = max(length - len(opening), 1)
    done, total = 0, sum(map(len, texts))
    rest: list[int] = []
    for number, text in enumerate(texts):
        for piece in pieces(text):
            ids = rest + tokenizer.encode(piece, add_special_tokens=False).ids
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
