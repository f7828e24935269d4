"""A folder's tokenizer, whichever library reads it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from quantscope.exchange import read_settings, require

if TYPE_CHECKING:
    from pathlib import Path


class Tokens(NamedTuple):
    """One text or pair."""

    ids: list[int]
    type_ids: list[int]


class Tokenizer(Protocol):
    """It never pads."""

    origin: str
    usual_length: int | None
    pad_id: int | None
    pads_left: bool

    def encode(self, *texts: str, special: bool = True, limit: int | None = None) -> Tokens:
        """Encode a text or a pair, with the model's special tokens, in at most `limit` tokens."""

    def id_of(self, token: str) -> int | None:
        """Return a token's id."""

    def text_of(self, number: int) -> str:
        """Return what an id stands for."""


def token_in(settings: dict[str, Any], name: str) -> str | None:
    """Return a special token of tokenizer_config.json, which may be saved with its options."""
    token = settings.get(name)
    return token.get("content") if isinstance(token, dict) else token


class FileTokenizer:
    """A tokenizer.json, which needs only the small tokenizers library."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        """Load the file. The sides in tokenizer_config.json come before its own."""
        _, tokenizers = require("numpy", "tokenizers")
        self._loaded = tokenizers.Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
        self.usual_length: int | None = (self._loaded.truncation or {}).get("max_length")
        self.pad_id: int | None = (self._loaded.padding or {}).get("pad_id")
        padded, cut = (
            settings.get(f"{name}_side")
            or (getattr(self._loaded, name) or {}).get("direction", "right")
            for name in ("padding", "truncation")
        )
        self.origin, self.pads_left, self._cut_side = path.name, padded == "left", cut
        self._loaded.no_padding()

    def does_as(self, settings: dict[str, Any]) -> bool:
        """Tell whether it does what the settings say. transformers' class may overrule it."""

        def bare(text: str) -> list[int]:
            return self.encode(text, special=False).ids

        def id_in(name: str) -> int | None:
            return self.id_of(token_in(settings, name) or "")

        ids = self.encode("a").ids
        pieces = self._loaded.encode("a", add_special_tokens=False).tokens
        done = {
            "add_bos_token": ids[:1] == [id_in("bos_token")],
            "add_eos_token": ids[-1:] == [id_in("eos_token")],
            "do_lower_case": bare("The") == bare("the"),
            "add_prefix_space": bare("a") == bare(" a") or "".join(pieces).startswith("▁"),
            "src_lang": id_in("src_lang") in ids,
        }
        return all(
            bool(settings[key]) == done[key] for key in done if settings.get(key) is not None
        )

    def encode(self, *texts: str, special: bool = True, limit: int | None = None) -> Tokens:
        """See Tokenizer."""
        if limit:
            self._loaded.enable_truncation(limit, direction=self._cut_side)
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
    """The class that transformers has for the model."""

    def __init__(self, folder: Path) -> None:
        """Load the folder's files."""
        has_pieces = any(file.suffix in (".spm", ".model") for file in folder.iterdir())
        has_pieces = has_pieces and not (folder / "tokenizer.json").is_file()
        _, transformers, *_ = require("numpy", "transformers", *["sentencepiece"] * has_pieces)
        self._loaded = transformers.AutoTokenizer.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False
        )
        self.usual_length: int | None = None
        self.pad_id: int | None = self._loaded.pad_token_id
        self.pads_left: bool = self._loaded.padding_side == "left"
        self.origin = f"the folder's {type(self._loaded).__name__}"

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
    """Return tokenizer.json alone where that is enough, and else transformers' class."""
    path, settings = folder / "tokenizer.json", read_settings(folder, "tokenizer_config.json")
    if path.is_file():
        alone = FileTokenizer(path, settings)
        # A class of the folder's own is never run, and the generic ones change nothing.
        generic = settings.get("tokenizer_class") in (
            None,
            "PreTrainedTokenizerFast",
            "TokenizersBackend",
        )
        if generic or "auto_map" in settings or alone.does_as(settings):
            return alone
    return LibraryTokenizer(folder)
