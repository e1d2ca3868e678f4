"""ResNet18 over 24x24 pictures.

It computes what torchvision's network computes with BatchNorm frozen, in less work: each BatchNorm is folded
into its convolution, and the last two stages, whose feature maps are 2x2 and 1x1, use only the taps that see
the image.
"""

from collections.abc import Mapping
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models import resnet18

from rpgcm.hanzi.glyphs import GLYPH_SIZE
from rpgcm.model.table import TableEncoder

_IMAGENET_MEAN, _IMAGENET_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


class GlyphEncoder(TableEncoder):
    images: Tensor

    def __init__(self, num_glyphs: int) -> None:
        super().__init__(num_glyphs, 512)
        self.register_buffer("images", torch.zeros(num_glyphs, 2, GLYPH_SIZE, GLYPH_SIZE, dtype=torch.uint8))
        self.stem = nn.Conv2d(3, 64, 7, stride=2, padding=3)
        self.blocks = nn.ModuleList(
            [
                *(_Block(64, 64), _Block(64, 64)),  # 6x6
                *(_Block(64, 128), _Block(128, 128)),  # 3x3
                *(_Block(128, 256), _Block(256, 256)),  # 2x2
                *(_Block(256, 512, kernels=(2, 1)), _Block(512, 512, kernels=(1, 1))),  # 1x1
            ]
        )

    def pixels(self, ids: Tensor) -> Tensor:
        """[N] -> [N, 3, 24, 24], normalised as ImageNet is, with the highlighted strokes as green."""
        whole, highlighted = (self.images[ids].to(self.stem.weight.dtype) / 255).unbind(1)
        channels = zip((whole, highlighted, whole), _IMAGENET_MEAN, _IMAGENET_STD, strict=True)
        return torch.stack([(x - mean) / std for x, mean, std in channels], dim=-1).permute(0, 3, 1, 2)

    def encode(self, ids: Tensor) -> Tensor:
        x = F.max_pool2d(self.stem(self.pixels(ids)), 3, stride=2, padding=1).relu()
        for block in self.blocks:
            x = block(x)
        return x.flatten(1)

    @torch.no_grad()
    def load_resnet18(self, state: Mapping[str, Tensor]) -> None:
        """Take the weights of a torchvision or timm ResNet18."""
        source = resnet18().eval()
        source.load_state_dict(state)
        _fold(self.stem, source.conv1, source.bn1)
        source_blocks = [*source.layer1, *source.layer2, *source.layer3, *source.layer4]
        for ours, theirs in zip(self.blocks, source_blocks, strict=True):
            _fold(ours.first, theirs.conv1, theirs.bn1)
            _fold(ours.second, theirs.conv2, theirs.bn2)
            if theirs.downsample is not None:
                _fold(ours.shortcut, *theirs.downsample)


class _Convolution(nn.Conv2d):
    """Where every output sees the whole map, it is one matrix product, which a CPU trains far faster."""

    def forward(self, x: Tensor) -> Tensor:
        size, kernel = x.shape[-1], self.kernel_size[0]
        if size > min(kernel, 2):
            return super().forward(x)
        corners = range(kernel - size, -1, -1)  # of the taps that meet the map, for each output row or column
        weight = self.weight.permute(0, 2, 3, 1)
        taps = torch.cat([weight[:, i : i + size, j : j + size] for i in corners for j in corners])
        bias = cast(Tensor, self.bias).repeat(len(corners) ** 2)
        y = F.linear(x.permute(0, 2, 3, 1).flatten(1), taps.flatten(1), bias)
        return y.unflatten(1, (len(corners), len(corners), -1)).permute(0, 3, 1, 2)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernels: tuple[int, int] = (3, 3)) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = _Convolution(inputs, outputs, kernels[0], stride, padding=kernels[0] // 3)
        self.second = _Convolution(outputs, outputs, kernels[1], padding=kernels[1] // 3)
        self.shortcut = _Convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.second(self.first(x).relu()) + self.shortcut(x)).relu()


def _fold(target: Any, convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
    fused = nn.utils.fuse_conv_bn_eval(convolution, norm)
    size = target.weight.shape[-1]
    first = int(size < fused.weight.shape[-1])  # a trimmed kernel starts at the centre tap
    taps = slice(first, first + size)
    target.load_state_dict({"weight": fused.weight[..., taps, taps], "bias": fused.bias})
