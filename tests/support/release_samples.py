"""What tests/released/make.py and the test of its samples both do, in the folder that holds the samples."""

import json
import math
import shutil
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import transformers
import yaml
from omegaconf import OmegaConf
from safetensors.torch import load_file, save_file

from closeread.llm import Request
from closeread.sources import read_questions
from rpgcm.apply.search import Index
from rpgcm.embedding import Embedder
from rpgcm.encoders import Encoder
from rpgcm.evergreen.answering import answer
from rpgcm.model.composed.lexicon import load_lexicon
from rpgcm.pretrain.corpus import find_corpus
from rpgcm.rows import RowMaker
from rpgcm.tasks.originals import Originals
from rpgcm_cli.config import load_config
from rpgcm_cli.llms import open_llm
from rpgcm_cli.recipes import check_recipe, run_recipe
from rpgcm_cli.training.assembly import build_model, build_module
from rpgcm_cli.training.plan import corpus_spec

SENTENCE = "三人行，必有我[MASK]焉。温故知新𠀀"
VARIANTS = "學而爲\ufe00[MASK]⼈"  # with a variation selector and a radical
REQUEST = Request([{"role": "user", "content": "学而时习之"}], max_tokens=3)
WITH_LOGPROBS = replace(REQUEST, top_logprobs=2)


def command(run, *overrides):
    return load_config(["--config-dir", "conf", f"experiment=own_{run}", *overrides])


def recorded_config(run, **changes):
    """Today's config of the run's command, with each value that the run recorded: a default may move."""
    record = yaml.safe_load(Path(run, "config.yaml").read_bytes())
    for section in record.values():
        if isinstance(section, dict):
            section.pop("contents", None)
    if record["recipe"] == "pretrain" and "name" not in record["optimizer"]:  # the changelog's upgrade steps
        record["optimizer"] |= {"name": "adamw", "cooldown": 1}
        del record["trainer"]["compile"]
    merged = OmegaConf.merge(command(run).model_dump(mode="json"), record, changes)
    return check_recipe(OmegaConf.to_container(merged))


def resume(run):
    """The losses after two more steps, which depend on the stored weights, moments and place in the data."""
    metrics = run_recipe(recorded_config(run, trainer={"max_steps": 4}))
    return {name: value for name, value in metrics.items() if name == "step" or name.endswith("loss")}


@torch.no_grad()
def logits(folder, head, sentence=SENTENCE):
    """The token ids of the sentence, and some logits from all over its output."""
    auto_class = getattr(transformers, f"AutoModelFor{head}")
    model, report = auto_class.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(sentence, return_tensors="pt")
    values = model(**inputs).logits.flatten()
    return [*inputs["input_ids"][0].tolist(), *values[:: max(len(values) // 23, 1)].tolist()]


@torch.no_grad()
def loan_scores(folder):
    """Of three originals for the 说 of 不亦说乎, by context, sound and shape."""
    encoder = Encoder(folder)
    model = encoder.load(transformers.AutoModelForMaskedLM).eval()
    inputs = encoder.tokenizer("不亦说乎", return_tensors="pt")
    return Originals(model, RowMaker(encoder), "悦智學")(model, inputs, torch.tensor([3]))[0].tolist()


def answers(folder):
    predictions = answer(folder, read_questions(Path("records/questions.jsonl")), "cpu")
    return [value for prediction in predictions for value in prediction.details["probabilities"].values()]


def embedding():
    return Embedder(Encoder("pretrain/model"), "cpu", "mean").cached(["学而时习之"])[0].tolist()


def nearest():
    """The cosine of each piece in the index, by its text."""
    matches = Index(Path("index.sqlite"), "cpu").similar("温故知新", 5, "meaning")
    return {match.text: match.score for match in matches}


def client_of_a_run(base_url):
    overrides = ["task=exam", "data.path=records/questions.jsonl", "llm.model=served"]
    config = load_config([*overrides, f"llm.base_url={base_url}"], "evaluate")
    return open_llm(config.llm, config.seed, Path("asked")).client


def base_module(run, *overrides):
    """The run's model at base's architecture, with a ResNet, at the samples' width."""
    config = command(
        run, "model.glyph=true", "model.pre_norm=false", "model.position_encoding=learned", *overrides
    )
    lexicon = load_lexicon(Path(run, "lexicon"))
    model = build_model(config, find_corpus(corpus_spec(config)), lexicon, load_weights=False)
    return build_module(config, model, lexicon)


def piece_module():
    """In the first release, pieces were the default."""
    return base_module("pieces" if Path("pieces").exists() else "pretrain", "model.pool_pieces=true")


def character_module():
    return base_module("pretrain", "model.freeze_resnet=false")


def shapes(module):
    return {name: list(tensor.shape) for name, tensor in module.state_dict().items()}


def with_resnet(folder):
    """A whole copy of glyphs/ in `folder`: a ResNet is 17 MB, so its weights follow from their names."""
    shutil.copytree("glyphs", folder)
    tensors = load_file("glyphs/model.safetensors")
    for name, shape in json.loads(Path("glyphs/resnet.json").read_bytes()).items():
        values = np.random.RandomState(zlib.crc32(name.encode())).uniform(-2, 2, shape)  # a frozen stream
        tensors[name] = torch.tensor(values / math.sqrt(math.prod(shape[1:]) if shape[1:] else 400)).float()
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder


EXPORTS = {
    "pretrain": lambda: logits("pretrain/model", "MaskedLM"),
    "variants": lambda: logits("pretrain/model", "MaskedLM", VARIANTS),
    "loans": lambda: loan_scores("pretrain/model"),
    "base": lambda: logits("base", "MaskedLM"),
    "pieces": lambda: logits("pieces/model", "MaskedLM"),
    "glyphs": lambda: logits(with_resnet(Path("whole")), "MaskedLM"),
    "finetune": lambda: logits("finetune/model", "SequenceClassification"),
    "evergreen": lambda: answers("evergreen/model"),
    "hrtune": lambda: logits("hrtune/model", "CausalLM"),
}
