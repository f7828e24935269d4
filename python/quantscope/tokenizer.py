"""A folder's tokenizer, whichever library reads it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol

from quantscope.exchange import require

if TYPE_CHECKING:
    from pathlib import Path


class Tokens(NamedTuple):
    """One text or pair."""

    ids: list[int]
    type_ids: list[int]


class Tokenizer(Protocol):
    """It never pads."""

    usual_length: int | None
    pad_id: int | None

    def encode(self, *texts: str, special: bool = True, limit: int | None = None) -> Tokens:
        """Encode a text or a pair, with the model's special tokens, in at most `limit` tokens."""

    def id_of(self, token: str) -> int | None:
        """Return a token's id."""

    def text_of(self, number: int) -> str:
        """Return what an id stands for."""


class FileTokenizer:
    """A tokenizer.json, which needs only the small tokenizers library."""

    def __init__(self, path: Path) -> None:
        """Load the file."""
        _, tokenizers = require("numpy", "tokenizers")
        self._loaded = tokenizers.Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
        self.usual_length: int | None = (self._loaded.truncation or {}).get("max_length")
        self.pad_id: int | None = (self._loaded.padding or {}).get("pad_id")
        self._loaded.no_padding()

    def encode(self, *texts: str, special: bool = True, limit: int | None = None) -> Tokens:
        """See Tokenizer."""
        if limit:
            self._loaded.enable_truncation(limit)
        else:
            self._loaded.no_truncation()
        encoding = self._loaded.encode(*texts, add_special_tokens=special)
        return Tokens(encoding.ids, encoding.type_ids)

    def id_of(self, token: str) -> int | None:
        """See Tokenizer."""
        number: int | None = self._loaded.token_to_id(token)
        return number

    def text_of(self, number: int) -> str:
        """See Tokenizer."""
        decoded = self._loaded.decode([number], skip_special_tokens=False)
        return str(decoded or self._loaded.id_to_token(number))


class LibraryTokenizer:
    """An older vocabulary, which the class that transformers has for the model reads."""

    def __init__(self, folder: Path) -> None:
        """Load the folder's files."""
        has_pieces = any(file.suffix in (".spm", ".model") for file in folder.iterdir())
        _, transformers, *_ = require("numpy", "transformers", *["sentencepiece"] * has_pieces)
        self._loaded = transformers.AutoTokenizer.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False
        )
        self.usual_length: int | None = None
        self.pad_id: int | None = self._loaded.pad_token_id

    def encode(self, *texts: str, special: bool = True, limit: int | None = None) -> Tokens:
        """See Tokenizer."""
        made = self._loaded(
            *texts, add_special_tokens=special, truncation=bool(limit), max_length=limit
        )
        return Tokens(made["input_ids"], made.get("token_type_ids", [0] * len(made["input_ids"])))

    def id_of(self, token: str) -> int | None:
        """See Tokenizer."""
        number: int | None = self._loaded.convert_tokens_to_ids(token)
        return number

    def text_of(self, number: int) -> str:
        """See Tokenizer."""
        return str(self._loaded.convert_ids_to_tokens(number))


def load(folder: Path) -> Tokenizer:
    """Return the folder's tokenizer."""
    path = folder / "tokenizer.json"
    return FileTokenizer(path) if path.is_file() else LibraryTokenizer(folder)
