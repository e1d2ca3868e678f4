import json
import re
from collections import Counter
from dataclasses import replace

import pytest
import saved_as
from batch_service import read_batch
from reading_questions import made_up, right_text, words
from scripted_server import completion, failure, scripted_server

from closeread.overlap import find_overlap
from closeread.questions import write_questions
from closeread.sources import read_questions
from rpgcm.evergreen.data import choose_questions
from rpgcm_cli.builders import crisis as builder
from rpgcm_cli.config import load_config
from rpgcm_cli.recipes import run_recipe
from runkit.errors import UserError, Waiting

TEMPLATE = "{passage} ${oc.env:HOME} {{x}} %s"
QUESTIONS = [made_up(n, passage=f"王某者，开宝三年为知州，{words(n, 80)}也。{TEMPLATE}") for n in range(10)]
PARTS = ("train", "dev", "test")


@pytest.fixture
def configure(tmp_path):
    write_questions(tmp_path / "mine.jsonl", QUESTIONS)
    paths = [f"data.path={tmp_path}/mine.jsonl", f"run_dir={tmp_path}/run", f"llm.cache={tmp_path}/cache"]
    return lambda *overrides: load_config(["job=crisis", "data.exclude=null", *paths, *overrides], "prepare")


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr(builder, "draw", lambda *_: None)


def built(folder):
    return [question for part in PARTS for question in read_questions(folder / f"{part}.jsonl")]


def drops(folder):
    rows = map(json.loads, (folder / "dropped.jsonl").read_text().splitlines())
    return Counter((row["stage"], row["reason"]) for row in rows)


def model(call):
    """Finds each question harder than the one before, and invents an office."""
    number, question = next((n, q) for n, q in enumerate(QUESTIONS) if q.passage in call.prompt)
    if call.body.get("logprobs"):
        letter = re.search(rf"([A-D])\. {right_text(question)}", call.prompt)[1]
        top = [{"token": other, "logprob": -1.0 - number if other == letter else -2.5} for other in "ABCD"]
        response = completion("A", "length")
        response.body["choices"][0]["logprobs"] = {"content": [{"token": "A", "top_logprobs": top}]}
        return response
    if "译文" in call.prompt:
        return question.passage if number == 0 else f"译文：{words(-number, 150)}"
    if "traits" in call.prompt:
        entries = [{"name": "王某", "traits": "刚直", "ability": "善治", "times": "", "summary": "良吏"}]
    else:
        names = ["知州", "宰相", "知州"] if "官职" in call.prompt else []
        entries = [{"name": name, "note": "掌政\n事"} for name in names]
    return json.dumps({"entries": entries, "dynasty": "唐朝"})


def test_a_build_goes_on_after_a_stop_and_its_files_are_read(configure, tmp_path):
    with scripted_server(*[model] * 25, failure(401), model) as server:
        config = configure("llm.model=tutor", f"llm.base_url={server.url}", "llm.concurrency=1")
        assert run_recipe(config.model_copy(update={"dry_run": True}))["estimate/calls"] == 60
        assert not server.calls and not config.run_dir.exists()
        with pytest.raises(UserError, match="key"):
            run_recipe(config)
        metrics = run_recipe(config)
        assert (metrics["llm/requests"], metrics["llm/calls"]) == (60, 35)
        assert all(TEMPLATE in call.prompt for call in server.calls)

        exam = ["task=exam", f"data.path={config.run_dir}/train.jsonl", "llm.model=tutor", "dry_run=true"]
        assert run_recipe(load_config([*exam, f"llm.base_url={server.url}"], "evaluate"))["n"] == 8
    train, test = (read_questions(config.run_dir / f"{part}.jsonl") for part in ("train", "test"))
    splits = choose_questions(train, test, passage="original", heldout=0, max_train=None, max_test=None)
    assert (len(splits.train), len(splits.test)) == (8, 1)

    questions = sorted(built(config.run_dir), key=lambda question: question.tags["source_id"])
    assert [(q.passage, right_text(q)) for q in questions] == [(q.passage, right_text(q)) for q in QUESTIONS]
    assert [q.tags["difficulty"] for q in questions] == ["simple"] * 3 + ["medium"] * 5 + ["hard"] * 2
    assert sorted(int(q.tags["perplexity_decile"]) for q in questions) == list(range(1, 11))
    assert [q.translation for q in questions[:2]] == ["", words(-1, 150)]
    people = "王某：【性格】刚直【才能】善治【总评】良吏"
    assert questions[1].background == {"people": people, "offices": "知州：掌政 事", "dynasty": "唐"}
    assert questions[1].tags["period"] == "middle"
    assert {text for tag, text in questions[1].tags.items() if tag.endswith("_by")} == {"tutor", "dynasty"}
    assert drops(config.run_dir) == {
        ("translation", "the reply is unfit"): 1,
        ("offices", "name that is not in the passage"): 10,
    }
    card = (config.run_dir / "README.md").read_text()
    assert re.search(r"offices +\| 10 +\| 1 \(5,956\).*tutor 10", card)
    assert [(config.run_dir / name).stat().st_size > 0 for name in re.findall(r"\]\((.+)\)", card)] == [
        True
    ] * 2


def dashscope(call):
    if call.body.get("top_logprobs", 0) > 5:
        return failure(400, "Range of top_logprobs should be [0, 5]")
    return model(call)


def stating(otherwise):
    def step(call):
        number, question = next((n, q) for n, q in enumerate(QUESTIONS) if q.passage in call.prompt)
        if call.body.get("logprobs"):
            return otherwise
        letter = re.search(rf"([A-D])\. {right_text(question)}", call.prompt)[1]
        return json.dumps(dict.fromkeys("ABCD", 3 * number) | {letter: 100 - 9 * number})

    return step


@pytest.mark.parametrize(
    ("service", "origin"),
    [
        (dashscope, "logprobs"),
        (stating("A"), "stated"),  # the stable qwen-plus ignores the field
        (stating(completion("", "length", reasoning_content="嗯")), "stated"),
        (stating(failure(400, "logprobs are not supported with reasoning models")), "stated"),
    ],
)
def test_difficulty_is_rated_by_services_with_few_log_probabilities_or_none(
    configure, no_plots, service, origin
):
    with scripted_server(service) as server:
        config = configure("llm.model=m", f"llm.base_url={server.url}", "annotate=[difficulty]")
        run_recipe(config)
    tags = [q.tags for q in sorted(built(config.run_dir), key=lambda question: question.tags["source_id"])]
    assert [own["difficulty"] for own in tags] == ["simple"] * 3 + ["medium"] * 5 + ["hard"] * 2
    assert {own["difficulty_from"] for own in tags} == {origin}
    assert ("the model stated" in (config.run_dir / "README.md").read_text()) == (origin == "stated")


def test_all_annotations_share_one_batch_file(configure, tmp_path):
    with pytest.raises(Waiting):
        run_recipe(configure("llm.model=m", f"llm.batch={tmp_path / 'batch'}"))
    assert [len(read_batch(file)) for file in (tmp_path / "batch").iterdir()] == [60]


def test_failed_calls_cost_no_question_and_a_given_translation_stays(configure, tmp_path, no_plots):
    write_questions(tmp_path / "mine.jsonl", [replace(QUESTIONS[0], translation="原有译文"), *QUESTIONS[1:]])
    with scripted_server(
        model, failure(400), *[model] * 8, failure(400), completion("王", "length"), "Hi"
    ) as server:
        llm = ["llm.model=tutor", f"llm.base_url={server.url}", "llm.concurrency=1"]
        metrics = run_recipe(config := configure(*llm, "annotate=[translation,difficulty]"))
    assert (metrics["n"], metrics["estimate/calls"], metrics["difficulty/kept_n"]) == (10, 19, 9)
    assert {q.translation for q in built(config.run_dir)} == {"", "原有译文"}
    assert drops(config.run_dir) == {
        ("difficulty", "the call failed"): 1,
        ("translation", "the call failed"): 1,
        ("translation", "the reply was cut"): 1,
        ("translation", "the reply is unfit"): 7,
    }


def test_without_a_model_and_with_a_test_set_to_exclude(configure, tmp_path, no_plots):
    write_questions(tmp_path / "test.jsonl", [made_up(99, passage=words(3, 80)[10:60])])
    metrics = run_recipe(config := configure("annotate=[]", f"data.exclude={tmp_path}/test.jsonl"))
    assert (metrics["n"], metrics["source/mine/overlapping_n"], metrics["period/near_ancient_n"]) == (9, 1, 9)
    assert "3" not in {question.tags["source_id"] for question in built(config.run_dir)}
    assert re.search("Switched off.*difficulty, translation", (config.run_dir / "README.md").read_text())

    first = (file := config.run_dir / "test.jsonl").read_text()
    file.write_text("corrected by hand")
    run_recipe(config)
    assert file.read_text() == first
    assert [kept.read_text() for kept in (config.run_dir / "previous").iterdir()] == ["corrected by hand"]


def test_a_rerun_that_fails_leaves_the_finished_build(configure, tmp_path, no_plots):
    run_recipe(config := configure("annotate=[]", "data.max_questions=9"))
    before = {file.name: file.read_bytes() for file in config.run_dir.iterdir()}
    for mistake in (f"data.path={tmp_path}/typo.csv", f"data.exclude={tmp_path}/mine.jsonl"):
        with pytest.raises(UserError):
            run_recipe(configure("annotate=[]", mistake))
        assert {file.name: file.read_bytes() for file in config.run_dir.iterdir()} == before
    run_recipe(configure("annotate=[]"))
    assert "max_questions: null" in (config.run_dir / "config.yaml").read_text() and not drops(config.run_dir)


def test_an_earlier_builds_folder_is_read_and_its_estimates_are_made_anew(configure, tmp_path, no_plots):
    run_recipe(configure("annotate=[]"))
    with scripted_server(model) as server:
        llm = ["llm.model=tutor", f"llm.base_url={server.url}", "annotate=[dynasty]"]
        run_recipe(configure(*llm, f"data.path={tmp_path}/run", f"run_dir={tmp_path}/next"))
    dates = [(q.tags["period"], q.tags["dynasty"], q.tags["period_by"]) for q in built(tmp_path / "next")]
    assert dates == [("middle", "唐", "dynasty")] * 10


def test_a_spreadsheet_gives_the_clean_result(configure, tmp_path, no_plots):
    config, results = configure("annotate=[]"), set()
    rows = [[q.passage, q.stem, *q.options, q.answer, "Near ancient"] for q in QUESTIONS[:4]]
    for name, text in saved_as.tables(["passage", "question", *"ABCD", "answer", "period"], rows):
        data = config.data.model_copy(update={"path": saved_as.write(tmp_path, name, text)})
        run_recipe(config.model_copy(update={"data": data}))
        results.add(frozenset((q.passage, right_text(q), q.tags["period"]) for q in built(config.run_dir)))
    assert results == {frozenset((q.passage, right_text(q), "near_ancient") for q in QUESTIONS[:4])}


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("annotate=[eras]", "set llm.model"),
        ("data.sources=[ncr]", "there are acre, cclue"),
        ("sources.acre.path={}", "add acre to data.sources"),
        ("data.sources=[acre] sources.acre.path={}", "has no ancient.json"),
        ("run_dir={}", "is in run_dir"),
        ("data.exclude={}/mine.jsonl", "no question is left: .*dropped.jsonl"),
        ("data.max_questions=2", "too few for three parts"),
    ],
)
def test_what_cannot_be_built_says_why(configure, tmp_path, overrides, cause):
    with pytest.raises(UserError, match=cause):
        run_recipe(configure("annotate=[]", *overrides.format(tmp_path).split()))


def test_a_passage_past_the_limit_is_counted(configure, tmp_path):
    write_questions(tmp_path / "mine.jsonl", [made_up(0, passage="之" * 20_001)])
    with pytest.raises(UserError, match="no question is left"):
        run_recipe(configure("annotate=[]"))
    assert drops(tmp_path / "run") == {("read", "passage of over 20,000 characters"): 1}


@pytest.mark.long
def test_the_public_sources(shared_data, tmp_path):
    folders = {name: name for name in ("acre", "cclue", "wyweb", "agieval")} | {"gaokao": "gaokao-bench"}
    paths = [f"sources.{name}.path={shared_data / folder}" for name, folder in folders.items()]
    paths += [f"crisis.path={shared_data}/crisis", f"run_dir={tmp_path}"]
    metrics = run_recipe(load_config(["job=crisis", "annotate=[]", *paths], "prepare"))
    assert (metrics["source/ACRE/overlapping_n"], metrics["source/ACRE/read_n"]) == (656, 3108)
    assert all(abs(share - 0.25) < 0.02 for name, share in metrics.items() if "answer_" in name)
    assert metrics["n"] == len({question.id for question in built(tmp_path)}) > 950
    # Short options, such as ①②④, are the same in many questions.
    train, dev, test = (
        [replace(q, options=()) for q in read_questions(tmp_path / f"{part}.jsonl")] for part in PARTS
    )
    crisis = read_questions(shared_data / "crisis/data/evidence_extraction_1_3.csv")
    assert not any(find_overlap(train, dev + test) + find_overlap(dev, test))
    assert not any(find_overlap(built(tmp_path), crisis))
