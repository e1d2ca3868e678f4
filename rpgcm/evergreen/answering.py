"""Answer questions with an exported EVERGREEN."""

from collections.abc import Sequence
from pathlib import Path

import torch

from closeread.questions import Question
from rpgcm.evergreen.branches import Branches
from rpgcm.evergreen.data import scorable
from rpgcm.evergreen.evidence import Selector
from rpgcm.evergreen.network import Evergreen
from rpgcm.rows import RowMaker
from runkit.distributed.machine import pick_accelerator
from runkit.predictions import Prediction
from runkit.train.classifying import default_tokens, predict


def answer(folder: str | Path, questions: Sequence[Question], accelerator: str = "auto") -> list[Prediction]:
    """It reads each question's passage or its translation, whichever it was trained on."""
    device = torch.device(pick_accelerator(accelerator))
    network = Evergreen.load(Path(folder).expanduser()).to(device)
    read = scorable(questions, network.design.passage)
    similarities = Selector(network.selector, device).compare(read)
    branches = Branches(read, similarities, RowMaker(network.source), network.design.length)
    return predict(network, branches, default_tokens(device.type), device, "32-true")
