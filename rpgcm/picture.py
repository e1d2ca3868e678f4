"""A sentence as the model sees it. Characters are drawn from the model's own images, so no font is needed."""

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rpgcm.hanzi.readings import MAX_READINGS
from rpgcm.model import RpgcmForMaskedLM
from rpgcm.model.lexicon import EMPTY_SLOT
from rpgcm.tokenization import RpgcmTokenizer

_COLOURS = {"piece": "#3b6ea5", "glyph": "#c8402f", "pinyin": "#e3a72f"}
_REST_OF_CHARACTER = np.array([0.72, 0.72, 0.72])
_HIGHLIGHT = np.array([0.78, 0.25, 0.18])


@torch.no_grad()
def draw_sentence(model: RpgcmForMaskedLM, tokenizer: RpgcmTokenizer, text: str) -> Figure:
    """One column for each token, and a row for whatever the model has: glyphs, readings, fusion weights."""
    config = model.config
    batch = tokenizer(text, return_tensors="pt").to(model.device)
    fusion = model.rpgcm(**batch, output_fusion_weights=True).fusion_weights
    pieces, images, readings = _parts(model, batch["input_ids"][0, 1:-1])
    owners = np.array(batch.word_ids()[1:-1])

    rows = {"character": 1.0} if config.glyph else {}
    rows |= {"glyph": 1.0} if config.glyph and not config.by_character else {}
    rows |= {"piece ids": 0.1 + 0.25 * max(map(len, pieces))} | ({"readings": 1.1} if config.pinyin else {})
    fusions = [] if fusion is None else ["input", *(f"layer {index}" for index in config.fusion_layers)]
    rows |= {f"fusion at\n{place}": 1.1 for place in fusions}
    figure = Figure(
        (1.9 + 0.62 * len(pieces), 0.66 * sum(rows.values()) + 0.3), dpi=130, layout="constrained"
    )
    grid = figure.subplots(len(rows), 1, sharex=True, squeeze=False, height_ratios=list(rows.values()))
    axes = dict(zip(rows, grid[:, 0], strict=True))

    if "glyph" in axes:
        for column, (whole, part) in enumerate(images):
            _image(
                axes["glyph"],
                1 - whole * (1 - _REST_OF_CHARACTER) - part * (_REST_OF_CHARACTER - _HIGHLIGHT),
                column,
            )
    if "character" in axes:
        for owner in np.unique(owners):
            (columns,) = (owners == owner).nonzero()
            _image(axes["character"], (1 - images[columns[0], 0]).repeat(3, -1), columns.mean())
    for column, ids in enumerate(pieces):
        axes["piece ids"].text(column, 0.5, "\n".join(map(str, ids)), ha="center", va="center", size=9)
    if config.pinyin:
        for column, slots in enumerate(readings.reshape(-1, MAX_READINGS, 3).tolist()):
            spelled = (
                "".join(config.pinyin_symbols[s] for s in reading).replace("_", "") for reading in slots
            )
            names = "\n".join(name for name in spelled if EMPTY_SLOT not in name)
            axes["readings"].text(column, 1, names, ha="center", va="top", size=8)
    for index, place in enumerate(fusions):
        _stacked_bars(
            axes[f"fusion at\n{place}"], fusion[0, 1:-1, index].float().cpu().numpy(), config.modalities
        )
    if fusions:
        figure.legend(
            *grid[-1, 0].get_legend_handles_labels(), loc="outside right lower", frameon=False, reverse=True
        )

    for name, axis in axes.items():
        axis.set(xlim=(-0.5, len(pieces) - 0.5), ylim=(0, 1), xticks=[], yticks=[], frame_on=False)
        axis.set_ylabel(name, rotation=0, ha="right", va="center", size=9)
        for boundary in np.diff(owners).nonzero()[0]:
            axis.axvline(boundary + 0.5, color="0.85", linewidth=0.8)
    return figure


def undrawn(model: RpgcmForMaskedLM, tokenizer: RpgcmTokenizer, text: str) -> list[str]:
    """The characters of a text whose picture is blank: spaces, special tokens, and those in no font."""
    batch = tokenizer(text, return_tensors="pt", add_special_tokens=False)
    images = _parts(model, batch["input_ids"][0].to(model.device))[1]
    blank = [word for word, image in zip(batch.word_ids(), images, strict=False) if not image.any()]
    return list(dict.fromkeys(text[slice(*batch.word_to_chars(word))] for word in blank))


def _parts(model: RpgcmForMaskedLM, tokens: torch.Tensor) -> tuple[list[list[int]], np.ndarray, np.ndarray]:
    """Each token's piece ids and, where the model has them, its image [channels, 24, 24, 1] and its slots."""
    embeddings, nothing = model.rpgcm.embeddings, torch.zeros(0)
    if model.config.by_character:
        pieces = [[piece for piece in row if piece] for row in embeddings.pieces[tokens].tolist()]
        images = embeddings.images[embeddings.glyph_ids[tokens]] if model.config.glyph else nothing
        slots = embeddings.slots[embeddings.reading_ids[tokens]]
    else:
        piece_ids, glyph_ids, reading_ids = embeddings.inputs[tokens].T
        pieces = piece_ids[:, None].tolist()
        images = embeddings.glyph.images[glyph_ids] if model.config.glyph else nothing
        slots = embeddings.pinyin.slots[reading_ids] if model.config.pinyin else nothing
    return pieces, images.cpu().numpy()[..., None] / 255, slots.cpu().numpy()


def _image(axis: Axes, rgb: np.ndarray, column: float) -> None:
    axis.imshow(rgb.clip(0, 1), extent=(column - 0.46, column + 0.46, 0.02, 0.98), aspect="auto")


def _stacked_bars(axis: Axes, weights: np.ndarray, modalities: list[str]) -> None:
    for name, heights, tops in zip(modalities, weights.T, weights.cumsum(1).T, strict=True):
        axis.bar(range(len(heights)), heights, 0.7, tops - heights, color=_COLOURS[name], label=name)
