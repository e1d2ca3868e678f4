"""What each release stored opens whole, as docs/formats.md promises. To change a format:

1. Prefer an addition that needs no version: a field or config key whose default is the old behaviour. Leave
   it out of cache keys and of a run's `contents` while it has that default.
2. Otherwise raise the format's version, and have its reader convert each older one in memory, where it checks
   the version. Leave the user's file as it is.
3. Where the version is in a cache's key or folder, look under the older ones too before doing the work again.
4. Make a new folder with released/make.py. Never rewrite an old one.

The samples hold nothing fetched. A ResNet is 17 MB, so their runs with pieces have model.glyph=false, and
those with characters keep what a random, frozen one saw. A ResNet's own weights are covered by lists of a
checkpoint's tensors, and by an export in which they are filled in from their names. The cache's lexicons/ has
no sample of its own, because a run's lexicon/ is a copy of an entry.
"""

import json
import shutil
from dataclasses import astuple
from pathlib import Path
from unittest.mock import patch

import pytest
import release_samples as samples
import torch
import yaml
from transformers import AutoModel

from closeread.kristeva.readings import read_readings
from closeread.llm import Client
from closeread.questions import Question
from closeread.reviews import read_reviews
from closeread.sources import read_questions
from hrtune.chains import format_chain
from hrtune.files import read_hrbench
from rpgcm.apply.annotations import LAYERS, read_annotations
from rpgcm.apply.search import Index
from rpgcm.hanzi.loans import load_loans, record_loans, recorded_loans
from rpgcm.model.composed.lexicon import load_lexicon
from rpgcm.pretrain.corpus import CODE_POINT, DOCUMENT_START, WORD_START, find_corpus
from rpgcm.tasks.data import find_seen
from rpgcm.tasks.network import Card
from rpgcm.tasks.readers.rows import text_example
from rpgcm_cli.recipes import run_recipe
from rpgcm_cli.training.plan import corpus_spec, find_run_corpus
from runkit.files.assets import NpmPackage
from runkit.files.records import read_json
from runkit.history import read_history
from runkit.predictions import read_outcomes
from runkit.runs.run_folder import check_resume
from runkit.train.watch import Criteria, Watch

RELEASED = Path(__file__).with_name("released")
RELEASES = sorted(folder.name for folder in RELEASED.glob("v*"))
PASSAGE = "学而时习之，不亦说乎？有朋自远方来，不亦乐乎？"


@pytest.fixture(autouse=True, params=RELEASES)
def expected(request, tmp_path, monkeypatch):
    """Works in a copy of a release's samples, with their cache. Gives what that release made of them."""
    monkeypatch.chdir(shutil.copytree(RELEASED / request.param, tmp_path / "copy"))
    monkeypatch.setenv("RPGCM_CACHE", "cache")
    monkeypatch.setattr(NpmPackage, "fetch", lambda self: pytest.fail(f"{self.name} would be fetched"))
    return json.loads(Path("expected.json").read_bytes())


only_v1 = pytest.mark.parametrize("expected", ["v1"], indirect=True)
since_v2 = pytest.mark.parametrize("expected", RELEASES[1:], indirect=True)


def each(argument, section):
    """Runs a test with each name that a release has in this section of its expected.json."""
    cases = [
        (release, name)
        for release in RELEASES
        for name in json.loads((RELEASED / release / "expected.json").read_bytes())[section]
    ]
    return pytest.mark.parametrize(("expected", argument), cases, indirect=["expected"])


def cached():
    return sorted(Path("cache").rglob("*"))


@each("name", "exports")
def test_an_export_gives_its_recorded_outputs(name, expected):
    shutil.rmtree("cache")
    assert samples.EXPORTS[name]() == pytest.approx(expected["exports"][name], abs=2e-4)


def test_a_fine_tuned_export_keeps_its_task():
    card = Card.find("finetune/model")
    assert (card.head, sorted(card.labels), card.length) == ("classes", ["乙", "甲"], 64)
    rows = read_json(Path("inputs/labelled.jsonl"))
    examples = [text_example(place, row["text"], row["label"]) for place, row in rows]
    assert card.history.cut and len(find_seen(examples, card.history.groups)) == 6


@since_v2
def test_a_fine_tuned_export_knows_what_it_was_shown():
    card = Card.find("finetune/model")
    assert (card.characters, card.paired) == ("。不之学而，", False)


@since_v2
def test_an_export_knows_the_loans_that_it_was_trained_on(tmp_path):
    record_loans(tmp_path, load_loans("inputs/loans.tsv"))
    assert recorded_loans("pretrain/model") == recorded_loans(tmp_path) != set()


@since_v2
def test_a_later_pretraining_starts_from_an_export():
    """Its one step moves nothing, so composer/ must give every token the vector that was exported."""
    earlier = Path(shutil.move("pretrain/model", "earlier"))
    changes = {"model": {"backbone": "earlier"}, "trainer": {"max_steps": 1}, "loss": {"loan": 0}}
    changes |= {"run_dir": "later", "seed": 1, "optimizer": {"lr": 1e-9, "muon_lr": 1e-9}}
    run_recipe(samples.recorded_config("pretrain", **changes))
    later = Path("later/model")
    before, after = (AutoModel.from_pretrained(folder).state_dict() for folder in (earlier, later))
    torch.testing.assert_close(after, before, atol=2e-4, rtol=0)
    counts = load_lexicon(Path("pretrain/lexicon")).counts
    assert load_lexicon(later / "composer").counts.tolist() == (2 * counts).tolist()
    assert recorded_loans(later) == recorded_loans(earlier)


@each("run", "resumed")
def test_a_run_resumes_as_it_did_in_its_release(run, expected):
    before = read_history(Path(run))
    assert samples.resume(run) == pytest.approx(expected["resumed"][run], rel=1e-3, abs=1e-5)
    after = read_history(Path(run))
    assert list(after)[-4:] == [1, 2, 3, 4]
    assert after[1] == before[1]  # a step that ran again would have another speed


def test_a_checkpoint_with_glyphs_has_the_same_tensors(expected):
    assert samples.shapes(samples.piece_module()) == expected["tensors"]


@since_v2
def test_a_checkpoint_with_characters_and_a_resnet_has_the_same_tensors(expected):
    assert samples.shapes(samples.character_module()) == expected["character_tensors"]


@since_v2
def test_a_run_keeps_its_validations():
    loss = json.loads(Path("pretrain/metrics.json").read_bytes())["val/han_loss"]
    watch = Watch(Path("pretrain"), Criteria("val/han_loss"), 2, {})
    assert watch.validations[2]["val/han_loss"] == loss


@each("run", "resumed")
def test_a_release_may_add_a_key_to_any_section(run):
    def grown(value):
        if isinstance(value, dict):
            return {key: grown(item) for key, item in value.items()} | {"new": 1, "newer": {"key": 1}}
        return [*map(grown, value)] if isinstance(value, list) else value

    record = yaml.safe_load(Path(run, "config.yaml").read_bytes())
    check_resume(Path(run), grown(record), fixed=record)


def test_a_prepared_corpus_is_found_and_gives_its_texts():
    found = find_corpus(corpus_spec(samples.recorded_config("pretrain")))
    named = samples.recorded_config("pretrain", data={"prepared": shutil.move(found.folder, "moved")})
    corpus, text = find_corpus(corpus_spec(named)), ""
    for split in ("train", "heldout"):
        for value in corpus.stream(split, "classics").read(0, 1000).tolist():
            text += "\n" if value & DOCUMENT_START else " " if value & WORD_START else ""
            text += chr(value & CODE_POINT)
    written = [row["text"] for _, row in read_json(Path("inputs/texts/analects.jsonl"))]
    assert sorted(text.replace(" ", "").split()) == sorted(written)
    assert "\n己所不欲 ， 勿施于人 。" in text


@only_v1
def test_only_a_run_that_began_on_an_earlier_releases_corpus_takes_it_unasked():
    config = samples.recorded_config("pretrain")
    assert find_run_corpus(config, resuming=True).folder == find_corpus(corpus_spec(config)).folder
    assert find_run_corpus(config, resuming=False) is None


@since_v2
@pytest.mark.parametrize("resuming", [True, False])
def test_any_run_takes_a_later_releases_corpus(resuming):
    [folder] = Path("cache/corpora").iterdir()
    assert find_run_corpus(samples.recorded_config("pretrain"), resuming).folder == folder


def test_embeddings_and_evidence_are_found_in_the_cache(expected):
    before = cached()
    assert samples.embedding() == expected["embedding"]
    assert samples.answers("evergreen/model") == pytest.approx(expected["exports"]["evergreen"], abs=2e-4)
    assert cached() == before


def test_replies_are_found_in_the_cache(expected):
    with patch("closeread.llm.server.Server.answer", side_effect=AssertionError("asked again")):
        [reply] = Client(model="served", base_url=expected["base_url"]).ask([samples.REQUEST])
    assert astuple(reply)[:6] == ("不亦说乎", "complete", 7, 3, "", True)
    [reply] = Client(model="inputs/chat", accelerator="cpu", precision="32-true").ask([samples.WITH_LOGPROBS])
    assert reply.cached and [reply.text, reply.logprobs] == expected["local_reply"]


@since_v2
def test_replies_are_found_in_their_run(expected):
    shutil.rmtree("cache")
    with patch("closeread.llm.server.Server.answer", side_effect=AssertionError("asked again")):
        [reply] = samples.client_of_a_run(expected["base_url"]).ask([samples.REQUEST])
    assert (reply.text, reply.status, reply.cached, reply.reasoned) == ("不亦乐乎", "complete", True, True)


@since_v2
def test_an_index_is_searched_in_each_way(expected):
    index = Index(Path("index.sqlite"))
    [text], [note] = index.exact("可以为师"), index.exact("以时")
    assert (*text[:4], text.text, text.after) == ("論語.txt", "1b", 5, "text", "可以爲師", "矣")
    assert (*note[:4], note.text) == ("論語.txt", "1a", 3, "commentary", "以時")
    [match] = index.similar("温故知新", 5, "wording")
    assert "溫故而知新" in match.text
    assert samples.nearest() == pytest.approx(expected["nearest"], abs=1e-3)


@since_v2
def test_annotations():
    passage, note = read_annotations(Path("records/annotations.jsonl"))
    assert (passage.file, passage.page, passage.line, passage.kind) == ("論語.txt", "1a", 3, "text")
    assert (passage.text, [*map(tuple, passage.pages)]) == ("孔子爲之，不亦說乎", [(5, "1b")])
    assert {layer: [found[:7] for found in getattr(passage, layer)] for layer in LAYERS} == {
        "marks": [(4, 5, "，", "，", 0.9, "1a", 3)],
        "words": [(2, 3, "爲", "v", 0.8, "1a", 3)],
        "entities": [(0, 2, "孔子", "PER", 0.7, "1a", 3)],
        "variants": [(2, 3, "爲", "為", None, "1a", 3)],
        "loans": [(7, 8, "說", "悅", 0.6, "1b", 5)],
    }
    assert dict(passage.loans[0].originals) == {"悅": 0.75, "脫": 0.25}
    assert (note.kind, note.text, note.anchor) == ("commentary", "名丘", 2)


def test_questions_and_their_reviews():
    [question] = read_questions(Path("records/questions.jsonl"))
    options = ("高兴", "说话", "A. 劝说", "脱落")
    extras = {"tags": {"difficulty": "simple"}, "background": {"people": "孔子"}}
    assert question == Question("q1", "“说”指什么？", options, "A", PASSAGE, "学了又按时温习。", **extras)
    assert question.group == "学而"
    [[edited, blind]] = read_reviews(Path("records/reviews.jsonl"), [question])
    assert (edited.reviewer, edited.difficulty, edited.reliability, edited.comment) == ("甲", 1, 3, "改问")
    assert [*edited.edit.model_dump().values()][:4] == [PASSAGE, "“乐”指什么？", ("音乐", "快乐"), "B"]
    assert (blind.verdict, blind.answer, blind.time.year) == ("answer", "C", 2025)


def test_hrbench_questions():
    [question] = read_hrbench(Path("records/hrbench.jsonl"))
    assert question.sources == ("温故而知新，可以为师矣。",)
    assert (question.options, question.answer) == (("温习有益。", "温习无益。"), "A")
    assert (question.paper, question.year, question.difficulty, question.reliability) == ("论学", 2021, 2, 3)
    assert question.provenance == {"model": "m"}
    assert format_chain(question.chains[1]).replace(" ", "") == "孔子重视温习（史料1）->并非无益（选项B错误）"


def test_a_builders_notes():
    reading = read_readings(Path("records/readings.jsonl"))["e1"]
    [feature], [context], [link] = reading.features, reading.contexts, reading.links
    assert (feature.type, feature.location, feature.significance) == ("anaphora", "不亦", "c")
    assert (context.elements, link.connection, reading.dropped) == ("d", "e", [("left blank", "link")])
    [(_, row)] = read_json(Path("records/dropped.jsonl"))
    assert (row["stage"], row["item"], row["reason"]) == ("reading", "q2", "too short")


def test_predictions():
    [first], [second] = read_outcomes(Path("records"))["names"].seeds
    assert (first.gold, first.predicted, second.predicted) == (((0, 2, "PER"),), (), ((0, 1, "PER"),))
    assert first.details == {"text": "孔子曰"}
    [[scored]] = read_outcomes(Path("evergreen"))["exam"].seeds
    assert (scored.id, scored.gold) == ("q1", "A")
