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
    """One column for each piece, and a row for whatever the model has: glyphs, readings, fusion weights."""
    config, embeddings = model.config, model.rpgcm.embeddings
    batch = tokenizer(text, return_tensors="pt").to(model.device)
    fusion = model.rpgcm(**batch, output_fusion_weights=True).fusion_weights
    pieces, glyphs, readings = embeddings.inputs[batch["input_ids"][0, 1:-1]].T
    owners = np.array(batch.word_ids()[1:-1])

    rows = {"character": 1.0, "glyph": 1.0} if config.glyph else {}
    rows |= {"piece id": 0.35} | ({"readings": 1.1} if config.pinyin else {})
    fusions = [] if fusion is None else ["input", *(f"layer {index}" for index in config.fusion_layers)]
    rows |= {f"fusion at\n{place}": 1.1 for place in fusions}
    figure = Figure(
        (1.9 + 0.62 * len(pieces), 0.66 * sum(rows.values()) + 0.3), dpi=130, layout="constrained"
    )
    grid = figure.subplots(len(rows), 1, sharex=True, squeeze=False, height_ratios=list(rows.values()))
    axes = dict(zip(rows, grid[:, 0], strict=True))

    if embeddings.glyph is not None:
        images = embeddings.glyph.images[glyphs].cpu().numpy()[..., None] / 255
        for column, (whole, part) in enumerate(images):
            _image(
                axes["glyph"],
                1 - whole * (1 - _REST_OF_CHARACTER) - part * (_REST_OF_CHARACTER - _HIGHLIGHT),
                column,
            )
        for owner in np.unique(owners):
            (columns,) = (owners == owner).nonzero()
            _image(axes["character"], (1 - images[columns[0], 0]).repeat(3, -1), columns.mean())
    for column, piece in enumerate(pieces.tolist()):
        axes["piece id"].text(column, 0.5, str(piece), ha="center", va="center", size=9)
    if embeddings.pinyin is not None:
        for column, slots in enumerate(embeddings.pinyin.slots[readings].view(-1, MAX_READINGS, 3).tolist()):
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


def _image(axis: Axes, rgb: np.ndarray, column: float) -> None:
    axis.imshow(rgb.clip(0, 1), extent=(column - 0.46, column + 0.46, 0.02, 0.98), aspect="auto")


def _stacked_bars(axis: Axes, weights: np.ndarray, modalities: list[str]) -> None:
    for name, heights, tops in zip(modalities, weights.T, weights.cumsum(1).T, strict=True):
        axis.bar(range(len(heights)), heights, 0.7, tops - heights, color=_COLOURS[name], label=name)
