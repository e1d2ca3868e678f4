"""Store a sample of each format as this release writes it. A folder that a release made is never rewritten.

    PYTHONPATH=.:tests/support python tests/released/make.py tests/released/v3

Nothing is fetched: the texts are typed here, the weights start at random, and the outlines are plain bars.
"""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import chdir, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import release_samples as samples
import torch
import yaml
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from safetensors.torch import load_file, save_file
from scripted_server import completion, scripted_server
from tokenizers.pre_tokenizers import ByteLevel
from transformers import AutoTokenizer, Qwen2Config, Qwen2ForCausalLM, Qwen2Tokenizer

from closeread.kristeva.readings import Context, Feature, Link, Reading, write_readings
from closeread.ledger import Ledger
from closeread.llm import Client
from closeread.questions import Question, write_questions
from closeread.reviews import Edit, Review, add_review
from hrtune.chains import parse_chain
from hrtune.hrbench import HistoryQuestion, write_hrbench
from rpgcm.apply.annotations import AnnotatedPassage, Annotation
from rpgcm.apply.search import build_index
from rpgcm.books import read_string
from rpgcm.hanzi.strokes import stroke_table
from rpgcm.hanzi.variants import variant_table
from rpgcm.tokenization.training import spell
from rpgcm_cli.recipes import run_recipe
from runkit.files.assets import NpmPackage
from runkit.files.records import json_lines
from runkit.predictions import Outcome, Prediction, write_outcomes

SAYINGS = [  # from the Analects
    "学而时习之，不亦说乎？有朋自远方来，不亦乐乎？",
    "温故而知新，可以为师矣。",
    "三人行，必有我师焉。择其善者而从之。",
    "学而不思则罔，思而不学则殆。",
    "知之为知之，不知为不知，是知也。",
    "己所不欲，勿施于人。",
    "君子坦荡荡，小人长戚戚。",
    "岁寒，然后知松柏之后凋也。",
]
BOOK = """#+TITLE: 論語
<pb:1a>
學而時習之(時者/以時)不亦說乎¶
<pb:1b>
溫故而知新可以爲師矣¶
"""
CHARACTERS = {*"".join(SAYINGS), *"悦智汝女", *"學爲為⼈"}  # with the loans' own, variants and a radical
TRAINER = {"max_steps": 2, "log_every": 1, "accelerator": "cpu", "precision": "32-true"}
PRETRAINING = """
        defaults: [rpgcm_tiny, override /data: own, _self_]
        model: {resnet: null, hidden_size: 4, num_hidden_layers: 2, num_attention_heads: 2,
                intermediate_size: 8, initializer_range: 0.5, max_position_embeddings: 64, pinyin_size: 2,
                fusion_rank: 2, %s}
        glyphs: {outlines: inputs/outlines, kaiti: inputs/blank.ttf, latin: inputs/blank.ttf}
        loans: {source: inputs/loans.tsv, negatives: 2, per_row: 1}
        batch: {length: 32, rows: 2}
        optimizer: {name: muon, muon_lr: 0.2}
        validation: {baselines: false}
        showcase: {masks: [], picture: null}
"""
EXPERIMENTS = {
    "pretrain": PRETRAINING % "composed_size: 4",
    "pieces": PRETRAINING % "pool_pieces: true, glyph: false",
    "finetune": """
        defaults: [finetune, override /task: classification, _self_]
        model: {name: pretrain/model}
        data: {path: inputs/labelled.jsonl, cut: 0.75}
        batch: {size: 2}
    """,
    "evergreen": """
        defaults: [evergreen, _self_]
        model: {name: pretrain/model, channels: 2, kernel: 2, layers: 1, heads: 1}
        data: {path: inputs/questions.jsonl, test: records/questions.jsonl}
        batch: {length: 32, size: 2}
    """,
    "hrtune": """
        defaults: [hrtune_tiny, _self_]
        model: {name: inputs/chat}
        lora: {rank: 2}
        data: {path: inputs/instructions.jsonl}
        batch: {size: 2}
    """,
}
# The cache knows a pinned asset by its checksum, and a local folder by its path, which would not last.
DATA = """
assets: {own: {npm: own, version: "1", sha256: "0", folder: texts}}
sources: {analects: {category: classics, asset: own}}
path: null
segmenter: jieba
heldout: 0.25
workers: 1
"""


def write(name, text):
    (file := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")


def write_inputs():
    write("conf/data/own.yaml", DATA.lstrip())
    for run, text in EXPERIMENTS.items():
        values = yaml.safe_load(text) | {"name": run, "run_dir": run, "trainer": TRAINER}
        values["optimizer"] = values.get("optimizer", {}) | {"lr": 0.03, "warmup": 0}
        values["defaults"].insert(1, {"override /logger": "csv"})
        values["defaults"].sort(key=lambda entry: isinstance(entry, dict))
        write(f"conf/experiment/own_{run}.yaml", f"# @package _global_\n{yaml.safe_dump(values)}")
    write("inputs/texts/analects.jsonl", json_lines({"text": text} for text in SAYINGS))
    write("inputs/loans.tsv", "sentence\toriginal\n不亦[说]乎\t悦\n是[知]也\t智\n诲[女]知之乎\t汝\n")
    rows = ({"text": text, "label": "甲乙"[number % 2]} for number, text in enumerate(SAYINGS))
    write("inputs/labelled.jsonl", json_lines(rows))
    write("inputs/instructions.jsonl", json_lines({"instruction": t[:3], "output": t[3:]} for t in SAYINGS))
    questions = (Question(t[:2], "首字为何？", tuple(t[:2] + "甲乙"), "A", t) for t in SAYINGS[1:])
    write_questions(Path("inputs/questions.jsonl"), questions)


def draw_glyphs():
    """A bar for each stroke of a few characters, and a font that has no characters."""
    for character in "三人温知学學":
        heights = range(0, 70 * len(stroke_table()[character].sequence), 70)
        bars = [f"M {y} {y} L 990 {y} L 990 {y + 50} L {y} {y + 50} Z" for y in heights]
        write(f"inputs/outlines/{character}.json", json.dumps({"strokes": bars}))
    font = FontBuilder(1000)
    font.setupGlyphOrder([".notdef"])
    font.setupCharacterMap({})
    font.setupGlyf({".notdef": TTGlyphPen(None).glyph()})
    font.setupHorizontalMetrics({".notdef": (1000, 0)})
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Blank", "styleName": "Regular"})
    font.setupPost()
    font.save("inputs/blank.ttf")


def write_chat_model():
    names = [*sorted(ByteLevel.alphabet()), "<|endoftext|>"]
    tokenizer = Qwen2Tokenizer(vocab={name: index for index, name in enumerate(names)}, merges=[])
    tokenizer.chat_template = (
        "{% for m in messages %}{{ m.role }}:{{ m.content }}<|endoftext|>{% endfor %}"
        "{% if add_generation_prompt %}assistant:{% endif %}"
    )
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "vocab_size": len(names)}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 1, "eos_token_id": len(names) - 1}
    torch.manual_seed(0)
    Qwen2ForCausalLM(Qwen2Config(**sizes, initializer_range=0.5)).save_pretrained("inputs/chat")
    tokenizer.save_pretrained("inputs/chat")


def write_records():
    (folder := Path("records")).mkdir()
    options = ("高兴", "说话", "A. 劝说", "脱落")
    extras = {"tags": {"difficulty": "simple"}, "assigned_group": "学而", "background": {"people": "孔子"}}
    question = Question("q1", "“说”指什么？", options, "A", SAYINGS[0], "学了又按时温习。", **extras)
    write_questions(folder / "questions.jsonl", [question])

    about = {"question": question.signature, "id": question.id, "time": datetime(2025, 1, 1, tzinfo=UTC)}
    edit = Edit(passage=SAYINGS[0], question="“乐”指什么？", options=("音乐", "快乐"), answer="B")
    grades = {"difficulty": 1, "reliability": 3, "comment": "改问"}
    add_review(folder / "reviews.jsonl", Review(**about, reviewer="甲", verdict="edit", edit=edit, **grades))
    add_review(folder / "reviews.jsonl", Review(**about, reviewer="乙", verdict="answer", answer="C"))

    rows = ("孔子重视温习（史料1）-> 温习有益（选项A正确）", "孔子重视温习（史料1）-> 并非无益（选项B错误）")
    chains = tuple(parse_chain([("", row)], 1) for row in rows)
    about = {"paper": "论学", "year": 2021, "difficulty": 2, "reliability": 3, "provenance": {"model": "m"}}
    history = HistoryQuestion((SAYINGS[1],), ("温习有益。", "温习无益。"), "A", chains, **about)
    write_hrbench(folder / "hrbench.jsonl", [history])

    feature = Feature(id=0, type="anaphora", location="不亦", elements="a", purpose="b", significance="c")
    notes = {"features": [feature], "contexts": [Context(id=0, type="history", elements="d")]}
    notes |= {"links": [Link(feature=0, context=0, connection="e")], "dropped": [("left blank", "link")]}
    write_readings(folder / "readings.jsonl", [Reading(essay="e1", model="m", **notes)])

    (ledger := Ledger()).drop("reading", "q2", "too short", "3 characters")
    ledger.write(folder)

    names = [
        [Prediction("1", "g", ((0, 2, "PER"),), found, {"text": "孔子曰"})]
        for found in ((), ((0, 1, "PER"),))
    ]
    write_outcomes(folder, [Outcome("names", "f1", names)])


def write_annotations():
    passage = AnnotatedPassage("論語.txt", "1a", 3, "text", "孔子爲之，不亦說乎", pages=[(5, "1b")])
    passage.marks = [Annotation(4, 5, "，", "，", 0.9, "1a", 3)]
    passage.words = [Annotation(2, 3, "爲", "v", 0.8, "1a", 3)]
    passage.entities = [Annotation(0, 2, "孔子", "PER", 0.7, "1a", 3)]
    passage.variants = [Annotation(2, 3, "爲", "為", None, "1a", 3)]
    passage.loans = [Annotation(7, 8, "說", "悅", 0.6, "1b", 5, (("悅", 0.75), ("脫", 0.25)))]
    note = AnnotatedPassage("論語.txt", "1a", 3, "commentary", "名丘", anchor=2)
    write("records/annotations.jsonl", json_lines([passage.record(), note.record()]))


def write_index():
    """An index names its encoder by an absolute path, which would not last, so that is made relative."""
    build_index(Path("index.sqlite"), [("論語.txt", read_string(BOOK))], "pretrain/model", "cpu")
    with closing(sqlite3.connect("index.sqlite", isolation_level=None)) as database:
        database.execute("UPDATE about SET fields = json_set(fields, '$.encoder', 'pretrain/model')")
        database.execute("VACUUM")


def write_replies():
    with scripted_server("不亦说乎", completion("不亦乐乎", reasoning_content="下句")) as server:
        Client(model="served", base_url=server.url).ask([samples.REQUEST])
        samples.client_of_a_run(server.url).ask([samples.REQUEST])
    [reply] = Client(model="inputs/chat", accelerator="cpu", precision="32-true").ask([samples.WITH_LOGPROBS])
    return {"base_url": server.url, "local_reply": [reply.text, dict(reply.logprobs)]}


def write_base_export():
    """Returns the names and shapes of a checkpoint's tensors."""
    module = samples.character_module()
    module.objective.model.fold().save_pretrained("base")
    AutoTokenizer.from_pretrained("pretrain/model").save_pretrained("base")
    return samples.shapes(module)


def write_glyph_export():
    """All but the ResNet's weights, whose names and shapes are listed. Returns a checkpoint's."""
    module = samples.piece_module()
    module.objective.model.save_pretrained("glyphs")
    AutoTokenizer.from_pretrained("pieces/model").save_pretrained("glyphs")
    tensors = load_file("glyphs/model.safetensors")
    resnet = [name for name in tensors if ".glyph." in name and tensors[name].is_floating_point()]
    write("glyphs/resnet.json", json.dumps({name: tensors.pop(name).shape for name in resnet}))
    save_file(tensors, "glyphs/model.safetensors")
    return samples.shapes(module)


@contextmanager
def small_vocabulary():
    """Of `CHARACTERS` alone. Most take several pieces, and one that occurs twice counts as common."""

    def few_pieces(characters, counts, **settings):
        return spell(characters, counts, **settings | {"size": 90})

    strokes = {c: row for c, row in stroke_table().items() if c in CHARACTERS}
    variants = {c: row for c, row in variant_table().items() if c in CHARACTERS}
    with (
        patch("rpgcm.tokenization.training.stroke_table", return_value=strokes),
        patch("rpgcm.model.composed.atlas.stroke_table", return_value=strokes),
        patch("rpgcm.model.composed.atlas.variant_table", return_value=variants),
        patch("rpgcm.tokenization.training.spell", few_pieces),
        patch("rpgcm.model.composed.lexicon.spell", few_pieces),
        patch("rpgcm.model.composed.lexicon.SELECTORS", "\ufe00"),
        patch("rpgcm.model.composed.lexicon._OFTEN", 2),
    ):
        yield


def make():
    write_inputs()
    draw_glyphs()
    write_chat_model()
    write_records()
    write_annotations()
    with patch.object(NpmPackage, "fetch", return_value=Path("inputs")), small_vocabulary():
        for run in EXPERIMENTS:
            run_recipe(samples.command(run))
    shutil.rmtree("cache/lexicons")  # each run's lexicon/ is a copy of an entry
    shutil.rmtree("cache/atlases")  # known by the times of the fonts' files, which git does not keep
    write_index()
    expected = {"tensors": write_glyph_export(), "character_tensors": write_base_export()}
    expected |= {"embedding": samples.embedding(), "nearest": samples.nearest()}
    expected["exports"] = {name: outputs() for name, outputs in samples.EXPORTS.items()}
    shutil.rmtree("whole")
    return expected | write_replies()


def main(target):
    if target.exists():
        sys.exit(f"{target}: exists, and a release's samples are never rewritten")
    os.environ["RPGCM_CACHE"] = "cache"
    with TemporaryDirectory() as first, TemporaryDirectory() as second:
        with chdir(first):
            expected = make()
        with chdir(shutil.copytree(first, second, dirs_exist_ok=True)):
            # Pretraining last, since it rewrites the export that others start from.
            expected["resumed"] = {run: samples.resume(run) for run in reversed(EXPERIMENTS)}
        write(Path(first, "expected.json"), json.dumps(expected, ensure_ascii=False) + "\n")
        shutil.copytree(first, target, ignore=shutil.ignore_patterns("*.lease"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
