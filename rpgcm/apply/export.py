"""A trained model as a folder that needs transformers alone, and as ONNX. Each is checked first."""

import json
import logging
import shutil
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from rpgcm.encoders import Encoder
from rpgcm.evergreen import network as evergreen
from rpgcm.hanzi import loans
from rpgcm.model.stock import stock_model, stock_tokenizer, why_not_stock
from rpgcm.tasks.network import CARD, Card
from runkit.errors import UserError, import_extra, writing
from runkit.files.atomic import replace_folder

ONNX_FILE = "model.onnx"
_HEADS = ("ForMaskedLM", "ForSequenceClassification", "ForTokenClassification", "ForMultipleChoice")
_PROBES = ["學而時習之，不亦說乎？", "爲𠀀"]
_TOLERANCE = 1e-3  # rounding alone stays far below it


def export_model(name: str | Path, output: Path, onnx: bool = False) -> str:
    """Write the folder `output`, which must be new or empty. Returns the name of its model's class."""
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UserError(f"{output}: exists already: name a new folder")
    if onnx:
        for module in ("onnx", "onnxscript", "onnxruntime"):
            import_extra(module, "onnx")
    if Path(name, evergreen.CARD).exists():
        raise UserError(f"{name}: EVERGREEN is no stock architecture: rpgcm-predict runs it")
    encoder, card = Encoder(name, "model"), Card.find(name)
    head = next((head for head in _HEADS if head in str(encoder.config.architectures)), None)
    if head is None:
        raise encoder.error(
            "has no head to export: name the <run_dir>/model of a pretraining or a fine-tuning"
        )
    is_rpgcm = encoder.config.model_type == "rpgcm"
    if is_rpgcm and card and card.head == "loan":
        raise encoder.error("cannot be exported exactly: its answers come partly from RPGCM's own loan head")
    if is_rpgcm and (reason := why_not_stock(encoder.config, head)):
        raise encoder.error(f"cannot be exported exactly: {reason}")
    model = encoder.load(getattr(transformers, f"AutoModel{head}")).eval()
    stock = stock_model(model, head) if is_rpgcm else model
    tokenizer = stock_tokenizer(encoder.tokenizer, encoder.config) if is_rpgcm else encoder.tokenizer

    def write(folder: Path) -> None:
        stock.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        _name_tokenizer_as_all_releases_do(folder / "tokenizer_config.json")
        for note in (CARD, loans.RECORD):
            if Path(encoder.name, note).is_file():
                shutil.copyfile(Path(encoder.name, note), folder / note)
        written = Encoder(folder)
        inputs = _probe(written.tokenizer, head)
        with torch.no_grad():
            expected = model(**_probe(encoder.tokenizer, head)).logits
            reloaded = written.load(getattr(transformers, f"AutoModel{head}")).eval()
            _check(reloaded(**inputs).logits, expected, inputs, "the stock model")
        if onnx:
            _check(_write_onnx(reloaded, inputs, folder / ONNX_FILE), expected, inputs, ONNX_FILE)

    with writing(output, "nothing was changed"):
        replace_folder(output.resolve(), write)
    return type(stock).__name__


class _Logits(nn.Module):
    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, inputs: list[Tensor]) -> Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True))).logits


def _write_onnx(model: nn.Module, inputs: dict[str, Tensor], file: Path) -> Tensor:
    """With every dimension of the input free. Returns what ONNX Runtime makes of `inputs`."""
    names = ["batch", "choices", "length"] if inputs["input_ids"].dim() == 3 else ["batch", "length"]
    free = dict(enumerate(names))
    examples = [tensor.clone() for tensor in inputs.values()]
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):  # which tell of each rewrite
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program: Any = torch.onnx.export(
            _Logits(model, list(inputs)).eval(),
            (examples,),
            input_names=list(inputs),
            output_names=["logits"],
            dynamic_shapes=([free] * len(inputs),),
            verbose=False,
        )
    program.save(file)  # the weights go into a second file only if they are too large for one
    session = import_extra("onnxruntime", "onnx").InferenceSession(
        str(file), providers=["CPUExecutionProvider"]
    )
    return torch.from_numpy(session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})[0])


def _probe(tokenizer: Any, head: str) -> dict[str, Tensor]:
    inputs = dict(tokenizer(_PROBES, ["有朋"] * len(_PROBES), padding=True, return_tensors="pt"))
    if head == "ForMultipleChoice":
        return {name: torch.stack([tensor, tensor.flip(0), tensor]) for name, tensor in inputs.items()}
    return inputs


def _check(found: Tensor, expected: Tensor, inputs: dict[str, Tensor], what: str) -> None:
    if found.dim() == 3:  # what is computed at padding means nothing
        found, expected = (logits[inputs["attention_mask"].bool()] for logits in (found, expected))
    if not torch.allclose(found, expected, rtol=_TOLERANCE, atol=_TOLERANCE):
        raise UserError(
            f"{what} differs from the original by {(found - expected).abs().max():.2g}, so it was not kept"
        )


def _name_tokenizer_as_all_releases_do(file: Path) -> None:
    settings = json.loads(file.read_bytes())
    if settings["tokenizer_class"] == "TokenizersBackend":  # a name that transformers 4 does not know
        file.write_text(json.dumps(settings | {"tokenizer_class": "PreTrainedTokenizerFast"}, indent=2))
