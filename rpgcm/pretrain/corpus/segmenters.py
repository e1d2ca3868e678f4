"""Word boundaries from LTP or jieba, as flags on the source's own characters."""

import json
import re
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closeread.passages import cut
from rpgcm.hanzi.strokes import HAN
from rpgcm.pretrain.corpus.spec import CorpusSpec
from rpgcm.pretrain.corpus.store import DOCUMENT_START, WORD_START, code_points
from runkit.errors import UserError, first_line, import_extra

# LTP silently truncates at 510 tokens, and one character can become three (a Hangul syllable does).
PIECE_CHARACTERS = 170
_NEURAL_BATCH = 32
_SAMPLE = 1 << 14  # characters that are timed
_RUN = re.compile(r"\S+|\s")
_LTP_PART = re.compile(
    r"ltp_core\.models\.(?:ltp_model\.LTPModule|utils\.(?:transformer\.)?load_transformers"
    r"|(?:components\.(?:token|graph|sent)|processor)\.[A-Z]\w+)"
)

Segmenter = Callable[[list[str]], list[list[str]]]  # short texts -> the words of each


def load_segmenter(spec: CorpusSpec) -> Segmenter:
    if spec.segmenter == "jieba":
        return _jieba()
    import_extra("ltp", "ltp")
    folder = ltp_folder(spec.ltp_model)
    try:
        config = json.loads((folder / "config.json").read_bytes(), object_hook=_without_code)
        # "nerual" is LTP's spelling.
        return _neural(folder, config, spec.ltp_device) if config["nerual"] else _perceptron(folder, config)
    except Exception as error:  # from json, torch, transformers or LTP's Rust extension
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise UserError(f"{folder}: could not be loaded as an LTP model ({cause})") from error


def _without_code(section: dict[str, Any]) -> dict[str, Any]:
    """LTP calls any function that its config names, and transformers can be sent for code too."""
    for key, value in section.items():
        is_foreign = key == "_ltp_target_" and not _LTP_PART.fullmatch(value)
        if is_foreign or key == "auto_map" or (key.endswith("_implementation") and "/" in str(value)):
            raise ValueError(f"its config.json would run {value!s:.80}, which is no part of an LTP network")
    return section


def ltp_folder(model: str) -> Path:
    """The folder of an LTP model, downloaded if `model` is a hub id."""
    if (folder := Path(model).expanduser()).is_dir():
        return folder
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(model))
    except Exception as error:  # the hub's HTTP errors share no base class across its versions
        raise UserError(
            f"{model}: the LTP model is not a folder and could not be downloaded ({first_line(error)}). "
            f"Run `hf download {model} --local-dir <folder>` where there is a network and set "
            "data.ltp_model=<folder>, or set data.segmenter=jieba."
        ) from error


def encode(documents: list[str], segment: Segmenter) -> NDArray[np.uint32]:
    """The documents' code points end to end, flagged where words and documents start."""
    starts, document_starts, pieces = [], [], {}
    position = 0
    for document in documents:
        document_starts.append(position)
        for run in _RUN.findall(document):
            for piece in cut(run, PIECE_CHARACTERS):
                starts.append(position)
                if HAN.search(piece):
                    pieces[position] = piece
                position += len(piece)
    segmented = segment(list(pieces.values())) if pieces else []
    for (position, piece), words in zip(pieces.items(), segmented, strict=True):
        cursor = 0
        for word in words:  # looked up, not added up: a segmenter may drop or rewrite characters
            if word and (found := piece.find(word, cursor)) >= 0:
                starts.append(position + found)
                cursor = found + len(word)
    values = code_points("".join(documents)).copy()
    values[starts] |= WORD_START
    values[document_starts] |= DOCUMENT_START
    return values


def seconds_for(characters: int, documents: list[str], segment: Segmenter) -> float:
    """How long one process needs for so many characters, going by the start of these documents."""
    sample = " ".join(documents)[: min(_SAMPLE, characters // 10 + 1)]
    started = time.perf_counter()
    encode([sample], segment)
    return (time.perf_counter() - started) * characters / len(sample)


def _jieba() -> Segmenter:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it imports pkg_resources and has invalid escapes
        import jieba

    tokenizer = jieba.Tokenizer()
    # `initialize` would log, and keep a cache in the temporary folder that all users share.
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    # Its HMM guesses modern words, and so glues together classical words of one character.
    return lambda pieces: [tokenizer.lcut(piece, HMM=False) for piece in pieces]


def _perceptron(folder: Path, config: dict[str, Any]) -> Segmenter:
    from ltp.legacy import LTP

    model = LTP(cws=str((folder / config["tasks"]["cws"]).resolve(strict=True)))
    return lambda pieces: model.pipeline(pieces, tasks=["cws"], parallelism=False).cws


def _neural(folder: Path, config: dict[str, Any], device: str) -> Segmenter:
    import torch
    from ltp.nerual import LTP
    from transformers import AutoTokenizer

    # LTP's own loader ignores missing weights, and draws from the caller's random stream.
    with torch.random.fork_rng(devices=[]):
        model = LTP(config=config)
    weights = torch.load(folder / "pytorch_model.bin", map_location="cpu", weights_only=True)
    missing = model.model.load_state_dict(weights, strict=False).missing_keys
    if needed := [key for key in missing if key.startswith(("backbone.e", "task_heads.cws"))]:
        raise ValueError(f"pytorch_model.bin lacks {needed[0]}")
    tokenizer = AutoTokenizer.from_pretrained(
        folder, config=model.model.backbone.config, trust_remote_code=False
    )
    # The pipeline uses one method of its tokenizer, which transformers 5 has folded into `__call__`.
    model.tokenizer = SimpleNamespace(batch_encode_plus=tokenizer)
    model.to(device).eval()

    def segment(pieces: list[str]) -> list[list[str]]:
        by_length = sorted(dict.fromkeys(pieces), key=len)
        words: dict[str, list[str]] = {}
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # safe after a fork, and rounds alike for any number of workers
        try:
            for start in range(0, len(by_length), _NEURAL_BATCH):
                batch = by_length[start : start + _NEURAL_BATCH]
                words.update(zip(batch, model.pipeline(batch, tasks=["cws"]).cws, strict=True))
        finally:
            torch.set_num_threads(threads)
        return [words[piece] for piece in pieces]

    return segment
