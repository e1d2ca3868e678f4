"""The picture and readings of every character that has any. They depend on no corpus."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from rpgcm.hanzi.glyphs import GlyphRenderer
from rpgcm.hanzi.strokes import is_han, stroke_table
from rpgcm.hanzi.variants import variant_table
from rpgcm.model.glyph import GlyphEncoder
from rpgcm.model.lexicon import HIDDEN, Lexicon
from rpgcm.tokenization import Vocabulary

FEATURE_SIZE = 128
_IMAGES_AT_ONCE = 256


def draw_atlas(renderer: GlyphRenderer) -> Lexicon:
    """Each character is one token, and its picture has one channel."""
    characters = sorted({*stroke_table(), *variant_table(), *renderer.characters})
    atlas = Lexicon.build(Vocabulary({character: [] for character in characters}, 0), renderer)
    return replace(atlas, images=np.ascontiguousarray(atlas.images[:, :1]))


def han_characters(atlas: Lexicon) -> list[str]:
    """Those with strokes, a picture or a listed variant, and the radicals that are read as one of them."""
    return [c for c in atlas.vocabulary.spellings if is_han(c) or c in variant_table()]


@torch.no_grad()
def glyph_features(images: np.ndarray, resnet: Mapping[str, Tensor] | None) -> np.ndarray:
    """[glyphs, FEATURE_SIZE]: what a frozen ResNet18 sees, whitened. With no `resnet`, a random one.

    Four directions hold two thirds of its outputs' variance, so a linear map would learn the rest slowly.
    """
    encoder = GlyphEncoder(len(images))
    encoder.images.copy_(torch.from_numpy(images))
    if resnet:
        encoder.load_resnet18(resnet)
    else:
        generator = torch.Generator().manual_seed(0)
        for weight in encoder.parameters():
            if weight.dim() > 1:
                nn.init.kaiming_normal_(weight, nonlinearity="relu", generator=generator)
            else:
                weight.zero_()
    seen = torch.cat([encoder.encode(ids) for ids in torch.arange(len(images)).split(_IMAGES_AT_ONCE)])
    seen = (seen - seen.mean(0)).double()
    variances, directions = torch.linalg.eigh(seen.T @ seen / len(seen))
    features = seen @ directions[:, -FEATURE_SIZE:] / (variances[-FEATURE_SIZE:].abs() + 1e-6).sqrt()
    features[HIDDEN] = 0
    return features.half().numpy()
