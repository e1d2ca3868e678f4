"""Write a pretrained or fine-tuned model as a folder that loads with transformers alone."""

import argparse
import logging
from pathlib import Path

from rpgcm_cli.book_files import start
from rpgcm_cli.console import one_line_errors

log = logging.getLogger(__name__)


@one_line_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the model folder of a pretraining or a fine-tuning")
    parser.add_argument("output", type=Path, help="a new folder")
    parser.add_argument("--onnx", action="store_true", help="also write model.onnx, for ONNX Runtime")
    arguments = parser.parse_args()
    start()
    from rpgcm.apply.export import export_model

    architecture = export_model(arguments.model, arguments.output.expanduser(), arguments.onnx)
    log.info("%s holds a %s with the same logits", arguments.output, architecture)
