import json
import os
import pickle
import signal
import time
from collections import Counter
from itertools import count, islice

import numpy as np
import pytest
from opencc import OpenCC

from rpgcm.hanzi.variants import search_form
from rpgcm.pretrain.corpus import (
    DOCUMENT_START,
    WORD_START,
    Corpus,
    build,
    duplicates,
    reading,
    repeats,
    spool,
    store,
)
from rpgcm.pretrain.corpus.overlap import passage_hashes, without_shared
from rpgcm.pretrain.corpus.parallel import ordered_map
from runkit.errors import UserError


@pytest.fixture
def records(write):
    return lambda texts, name="a.jsonl": write(name, "\n".join(json.dumps({"text": t}) for t in texts))


def test_copies_are_dropped_before_the_split(passages, records, prepare, stored):
    edited = [text[:30] + "龘" + text[31:] for text in passages[:50]]
    reset = [OpenCC("t2s").convert(text).replace("。", "，") for text in passages[50:100]]
    path = records([*passages, *passages[:20], *edited, *reset, "no Han"])
    corpus = prepare(path, heldout=0.3)
    train, heldout = stored(corpus), stored(corpus, "heldout")
    assert set(heldout) < set(passages) and len(set(train + heldout)) == len(train + heldout)
    assert all(any(text in passage for passage in passages) for text in train)  # Mencius repeats a sentence
    assert len(set(train + heldout) & set(passages)) >= len(passages) - 2
    assert 60 < len(heldout) < 120
    dropped = {reason: tally["documents"] for reason, tally in corpus.stats["dropped"].items()}
    assert dropped == {"exact_duplicate": 20, "near_duplicate": 100, "no_han": 1}
    assert corpus.stats["kept"]["train"] == {"documents": len(train), "characters": len("".join(train))}
    assert corpus.character_counts == Counter("".join(train))
    assert len(stored(prepare(path, deduplicate="exact"))) == 400
    assert len(stored(prepare(path, deduplicate="none"))) == 420


def runs(documents):
    texts = (search_form(text.replace("。", "").replace("，", "")) for text in documents)
    return {text[start : start + 20] for text in texts for start in range(len(text) - 19)}


def test_a_book_beside_its_chapters_in_another_script_leaks_nothing(passages, write, prepare, stored):
    folder = write("texts/book.txt", "\n".join(passages)).parent
    for start in range(0, len(passages), 7):
        chapter = "\n".join(passages[start : start + 7])
        write(f"texts/{start}.txt", OpenCC("t2s").convert(chapter).replace("。", "，"))
    corpus = prepare(folder, heldout=0.25, max_document_characters=2000)
    train, heldout = stored(corpus), stored(corpus, "heldout")
    assert len(runs(heldout)) > 1000 and not runs(heldout) & runs(train)
    assert len(runs(train + heldout) & runs(passages)) > 0.99 * len(runs(passages))
    assert corpus.stats["kept"]["train"] == {"documents": len(train), "characters": len("".join(train))}
    counted = [*corpus.stats["kept"].values(), *corpus.stats["dropped"].values()]
    read = (
        sum(tally["characters"] for tally in counted)
        + corpus.stats["removed_characters"]["shared_with_heldout"]
    )
    assert read == 2 * len("".join(passages))


def test_only_the_shared_passage_is_cut_from_a_document(passages):
    poem, before, after = "白日依山盡，黃河入海流。欲窮千里目，更上一層樓。", passages[0], passages[1]
    heldout = passage_hashes([["登鹳雀楼", "白日依山尽黄河入海流欲穷千里目更上一层楼"]])
    documents = [before + poem + after, poem[:12], poem[12:], f"诗云{poem}"]
    assert without_shared(documents, heldout) == [before, after, poem[:12], poem[12:]]


def test_a_short_book_and_its_chapters_are_not_all_held_out(passages, records, prepare, stored):
    for start in range(0, 15, 3):  # among these, the book's hash is sometimes the lowest
        chapters = passages[start : start + 3]
        assert stored(prepare(records(["".join(chapters), *chapters]), heldout=0.02))


def test_signatures_estimate_jaccard_similarity(passages):
    text = OpenCC("t2s").convert("".join(passages[:30]).replace("。", ""))
    windows = [text[shift : shift + 600] for shift in range(0, 600, 10)]
    sets = [{window[i : i + 3] for i in range(598)} for window in windows]
    rows = duplicates.signatures(windows)
    errors = (rows == rows[0]).mean(axis=1) - [len(s & sets[0]) / len(s | sets[0]) for s in sets]
    assert np.abs(errors).max() < 0.15
    assert (rows[7] == duplicates.signatures([windows[7]])[0]).all()


def test_repeats_are_found_a_few_keys_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(repeats, "AT_ONCE", 16)
    keys = np.random.default_rng(0).zipf(1.5, 500).astype(np.uint64)  # one key fills many chunks
    pieces = list(repeats.repeats(np.array_split(keys, 30), len(keys), tmp_path / "keys"))
    found = [pair for later, earlier in pieces for pair in zip(later, earlier, strict=True)]
    firsts = map(keys.tolist().index, keys)
    assert sorted(found) == [(i, first) for i, first in enumerate(firsts) if i != first]
    assert max(len(later) for later, _ in pieces) <= 16


def test_a_document_stays_on_its_side_when_the_corpus_grows(passages, records, prepare, stored):
    small = stored(prepare(records(passages[:150]), heldout=0.2), "heldout")
    large = stored(prepare(records(passages[::-1], "b.jsonl"), heldout=0.2), "heldout")
    assert set(small) == set(large) & set(passages[:150])


@pytest.mark.parametrize("heldout", [0.0001, 0.9999])
def test_two_documents_fill_both_sides(heldout, passages, records, prepare, stored):
    corpus = prepare(records(passages[:2]), heldout=heldout)
    assert len(stored(corpus)) == len(stored(corpus, "heldout")) == 1


def test_one_short_document_trains_with_a_warning(write, prepare, stored, caplog):
    corpus = prepare(write("a.txt", "仁"), heldout=0.5)
    assert stored(corpus) == ["仁"]
    assert corpus.stream("heldout", "text").read(0, 0).dtype == np.uint32
    assert "Nothing is held out" in caplog.text


def test_one_long_file_fills_both_sides(passages, write, prepare, stored):
    corpus = prepare(write("a.txt", "\n".join(passages)), heldout=0.02)
    assert stored(corpus, "heldout")
    assert sum(map(len, stored(corpus) + stored(corpus, "heldout"))) == sum(map(len, passages))


def test_workers_and_shards_do_not_change_the_result(passages, records, prepare, tmp_path, monkeypatch):
    path = records(passages + passages[:9] + [text[1:] for text in passages[::20]])
    whole = prepare(path, heldout=0.1)
    monkeypatch.setenv("RPGCM_CACHE", str(tmp_path / "other"))
    monkeypatch.setattr(reading, "BATCH_CHARACTERS", 2000)
    monkeypatch.setattr(spool, "AT_ONCE", 70)
    monkeypatch.setattr(repeats, "AT_ONCE", 50)
    monkeypatch.setattr(store, "SHARD_CHARACTERS", 1000)
    sharded = prepare(path, heldout=0.1, workers=3)
    assert (sharded.folder.name, sharded.stats) == (whole.folder.name, whole.stats)
    for split in store.SPLITS:
        stream = sharded.stream(split, "text")
        expected = whole.stream(split, "text").read(0, len(stream))
        for start, stop in [(0, len(stream) + 5), (999, 1001), (1000, 2000), (5, 5)]:
            assert np.array_equal(stream.read(start, stop), expected[start:stop])
        assert (expected[expected >= DOCUMENT_START] & WORD_START).all()
        assert len(sent := pickle.dumps(stream)) < 1000
        assert np.array_equal(pickle.loads(sent).read(0, len(stream)), expected)


def test_the_cache_follows_files_and_settings(passages, records, prepare, monkeypatch):
    path = records(passages[:5])
    first = prepare(path).folder
    assert prepare(path, heldout=0.5).folder != first
    with monkeypatch.context() as patch:
        patch.delattr(build, "load_segmenter")
        patch.delattr(build, "locked")  # a read-only cache could not give one
        assert prepare(path, workers=2, mix={"other": 1}).folder == first
    os.utime(path, (1, 1))
    assert prepare(path).folder != first


def test_a_corpus_that_is_named_needs_no_sources(passages, records, prepare, stored):
    path = records(passages[:5])
    folder = prepare(path).folder
    path.unlink()
    assert stored(prepare(path, prepared=folder)) == passages[:5]
    with pytest.raises(UserError, match=r"prepared with heldout=0\.0, not 0\.5"):
        prepare(path, prepared=folder, heldout=0.5)
    with pytest.raises(UserError, match=r"prepared with categories=\['text'\], not \['odes'\]"):
        prepare(sources={"a": {"category": "odes", "path": path}}, prepared=folder)
    with pytest.raises(UserError, match="not a prepared corpus"):
        prepare(path, prepared=folder.parent)


def test_a_late_error_with_workers_leaves_no_cache(passages, records, prepare, cache_folder, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_CHARACTERS", 2000)
    with pytest.raises(UserError, match="line 301"):
        prepare(records([*passages, 7]), workers=2)
    assert not [path for path in cache_folder.glob("corpora/*") if path.is_dir()]


def test_newer_and_damaged_corpora_are_refused(passages, records, prepare):
    corpus = prepare(records(passages[:5]))
    (corpus.folder / "train/text/00000.u32").write_bytes(b"")
    with pytest.raises(UserError, match="damaged"):
        corpus.stream("train", "text").read(0, 1)
    manifest = json.loads((corpus.folder / "manifest.json").read_bytes())
    for damaged, cause in [
        ({"format_version": 99}, "format version 99 needs a newer release"),
        ([1], "expected an object"),
        (manifest | {"shard_characters": 0}, "shard_characters: Input should be greater than 0"),
        (manifest | {"categories": ["other"]}, "not those of its categories"),
    ]:
        (corpus.folder / "manifest.json").write_text(json.dumps(damaged))
        with pytest.raises(UserError, match=cause):
            Corpus(corpus.folder)


def test_workers_are_other_processes_and_read_little_ahead():
    source = count()
    results = list(islice(ordered_map(lambda n: (n, time.sleep(0.01) or os.getpid()), source, 2), 10))
    assert [n for n, _ in results] == list(range(10))
    assert os.getpid() not in {pid for _, pid in results}
    assert next(source) <= 14


def test_a_killed_worker_is_reported():
    parent = os.getpid()
    with pytest.raises(UserError, match="worker was killed"):
        list(
            ordered_map(lambda _: os.getpid() != parent and signal.raise_signal(signal.SIGKILL), range(4), 2)
        )


def test_a_cache_that_cannot_be_written_is_reported(write, prepare):
    write("cache", "a file, where a folder is needed")
    with pytest.raises(UserError, match=r"could not be written.*RPGCM_CACHE"):
        prepare(write("a.txt", "子曰"))
