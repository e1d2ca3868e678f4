"""A pretraining run in which no gradient is zero only because of how it starts."""

import torch


def awake(run):
    """Fill what starts at zero, so that every parameter shapes the loss."""
    for parameter in run.module.parameters():
        if not parameter.any():
            torch.nn.init.normal_(parameter, std=0.05)
    return run
