"""Preparing in shares, and after a kill. The processes are forked, so they share these tests' small sizes."""

import json
import logging
import multiprocessing
import os
import resource
import signal
import sys
from contextlib import suppress
from functools import partial

import psutil
import pytest

from rpgcm.pretrain.corpus import (
    CorpusSpec,
    cleaning,
    duplicates,
    find_corpus,
    joining,
    prepare_corpus,
    prepare_share,
    reading,
    segments,
    spool,
    statuses,
    store,
)
from runkit.errors import UserError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def start(function, *arguments):
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    return process


def exit_codes(*processes):
    for process in processes:
        process.join(120)
        process.kill()
    return [process.exitcode for process in processes]


@pytest.fixture
def spec(passages, write, monkeypatch):
    """One long text, then records that repeat some of it, of which the last are beyond the limit."""
    monkeypatch.setattr(reading, "BATCH_CHARACTERS", 400)
    monkeypatch.setattr(spool, "COMMIT_BATCHES", 2)
    monkeypatch.setattr(joining, "COMMIT_BATCHES", 3)
    monkeypatch.setattr(store, "SHARD_CHARACTERS", 1000)
    monkeypatch.setattr(statuses, "BANDS", spool.BANDS[:4])
    long = write("long.txt", "\n".join([*passages[:20], "".join(passages[20:40]), "no Han " * 200]))
    texts = [*passages[40:60], *passages[40:45], *(text[1:] for text in passages[:9]), *passages[60:90]]
    for part in range(2):
        records = write(f"records/{part}.jsonl", "\n".join(map(json.dumps, texts[25 * part :][:25]))).parent
    write("records/notes.pdf", "")
    sources = {
        "long": {"category": "prose", "path": long},
        "records": {"category": "verse", "path": records, "max_characters": 3500},
    }
    return CorpusSpec(sources=sources, segmenter="jieba", workers=1, heldout=0.2, max_document_characters=120)


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """How often, in any process, an expensive function has run since this was last asked."""

    def counted(name, function, *arguments):
        with (tmp_path / name).open("ab") as file:
            file.write(b".")
        return function(*arguments)

    watched = {"clean_line": cleaning, "signatures": duplicates, "repeats": statuses, "encode": segments}
    for name, module in watched.items():
        monkeypatch.setattr(module, name, partial(counted, name, getattr(module, name)))

    def take():
        counts = {}
        for name in watched:
            (tmp_path / name).touch()
            counts[name] = (tmp_path / name).stat().st_size
            (tmp_path / name).unlink()
        return counts

    return take


@pytest.fixture
def unbroken(spec, calls, tmp_path, monkeypatch):
    """The files of a one-process build, and the calls that it took."""
    with monkeypatch.context() as patch:
        patch.setenv("RPGCM_CACHE", str(tmp_path / "unbroken"))
        corpus = prepare_corpus(spec)
    assert all(tally["documents"] for tally in corpus.stats["dropped"].values())
    return contents(corpus.folder), calls()


@pytest.fixture
def check(spec, unbroken):
    def check_corpus():
        folder = find_corpus(spec).folder
        assert contents(folder) == unbroken[0]
        assert [path for path in folder.parent.iterdir() if path.suffix != ".lease"] == [folder]

    return check_corpus


def test_shares_in_any_order_divide_the_work(spec, unbroken, calls, check, caplog):
    caplog.set_level(logging.INFO)
    for shard, outstanding in [(2, "0,1"), (0, "1"), (1, None)]:
        corpus = prepare_share(spec, shard, 3)
        assert abs(calls()["encode"] - unbroken[1]["encode"] / 3) < 2
        assert f"of shard(s) {outstanding}." in caplog.text if corpus is None else outstanding is None
    check()


@pytest.mark.parametrize("shares", [[(0, 3), (1, 3), (2, 3)], [(0, 1)] * 3], ids=["array", "ranks"])
def test_processes_at_once_do_nothing_twice(shares, spec, unbroken, calls, check):
    assert exit_codes(*[start(prepare_share, spec, *share) for share in shares]) == [0, 0, 0]
    assert calls() == unbroken[1]
    check()


def test_a_plain_run_does_only_what_is_missing(spec, unbroken, calls, check):
    assert prepare_share(spec, 1, 2) is prepare_share(spec, 0, 5) is prepare_share(spec, 98, 99) is None
    prepare_corpus(spec)
    assert calls() == unbroken[1]
    check()


def test_a_share_survives_another_process_finishing_first(spec, check, monkeypatch):
    encode = segments.encode

    def overtaken(*arguments):
        monkeypatch.setattr(segments, "encode", encode)
        assert exit_codes(start(prepare_corpus, spec)) == [0]
        return encode(*arguments)

    monkeypatch.setattr(segments, "encode", overtaken)
    assert prepare_share(spec, 0, 2)
    check()


def killed_at(change, spec):
    """Prepare, and die just before changing the disk for that many'th time."""

    def hook(event, arguments):
        nonlocal change
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if writes or event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir"):
            change -= 1
            if not change:
                signal.raise_signal(signal.SIGKILL)

    sys.addaudithook(hook)
    prepare_corpus(spec)


@pytest.mark.slow
def test_a_killed_run_redoes_little(spec, unbroken, calls, check, tmp_path, monkeypatch):
    allowed = {"clean_line": 20, "signatures": 2, "repeats": 1, "encode": 2}  # two batches, a pass, a batch
    for number, change in enumerate(range(60, 10_000, 61)):
        monkeypatch.setenv("RPGCM_CACHE", str(tmp_path / f"cache-{change}"))
        if (codes := exit_codes(start(killed_at, change, spec))) == [0]:
            break
        assert codes == [-signal.SIGKILL]
        for shard in range(shards := 1 + number % 3):
            prepare_share(spec, shard, shards)
        check()
        assert all(count <= unbroken[1][name] + allowed[name] for name, count in calls().items())
    assert number > 12


def test_workers_die_with_a_killed_run(spec, check, monkeypatch):
    segmenting = multiprocessing.get_context("fork").Semaphore(0)
    with monkeypatch.context() as patch:
        patch.setattr(segments, "encode", lambda *_: (segmenting.release(), signal.pause()))
        process = start(prepare_corpus, spec.model_copy(update={"workers": 2}))
    assert segmenting.acquire(timeout=120) and segmenting.acquire(timeout=120)
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.join()
    assert len(workers) == 2
    assert exit_codes(start(prepare_corpus, spec), process) == [0, -signal.SIGKILL]  # they held its lock
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            assert worker.status() == psutil.STATUS_ZOMBIE
    check()


@pytest.mark.parametrize("stage", ["reading", "joining"])
def test_a_full_disk_is_one_line_and_keeps_the_work(stage, spec, unbroken, calls, check):
    def cramped(limit):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        with pytest.raises(UserError, match=r"^.*could not be written \(.*too large.*same command.*$"):
            prepare_corpus(spec)

    if stage == "joining":
        prepare_share(spec, 0, 2)
    assert exit_codes(start(cramped, 15_000 if stage == "reading" else 6000)) == [0]
    calls()
    prepare_corpus(spec)
    redone = calls()
    assert redone["signatures"] < 0.7 * unbroken[1]["signatures"]
    assert redone["encode"] == (0 if stage == "joining" else unbroken[1]["encode"])
    check()


@pytest.mark.parametrize("name", ["spool/text", "spool/journal.json", "statuses.npz", "segments/000000.npz"])
def test_damaged_work_is_named(name, spec, cache_folder):
    prepare_share(spec, 0, 2)
    (path,) = cache_folder.glob(f"corpora/*/{name}")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(UserError, match=f"{name}: damaged: delete .*work-v2 and"):
        prepare_corpus(spec)
