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
from runkit.classifying import predict
from runkit.predictions import Prediction


def answer(folder: str | Path, questions: Sequence[Question], device: str = "cpu") -> list[Prediction]:
    """It reads each question's passage or its translation, whichever it was trained on."""
    network = Evergreen.load(Path(folder)).to(device)
    read = scorable(questions, network.design.passage)
    similarities = Selector(network.selector, torch.device(device)).compare(read)
    branches = Branches(read, similarities, RowMaker(network.source), network.design.length)
    return predict(network, branches, 8192, torch.device(device), "32-true")
