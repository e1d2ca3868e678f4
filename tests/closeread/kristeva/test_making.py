import json
import re
from collections import Counter

import pytest
from close_readings import COUNTS, ESSAY, NOTES, POEM, notes
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted_server import completion, failure, scripted_server

from closeread.kristeva.distractors import write_distractors
from closeread.kristeva.drafts import Draft, make_drafts
from closeread.kristeva.essays import Essay
from closeread.kristeva.giveaways import gives_away
from closeread.kristeva.names import Names
from closeread.kristeva.placing import place
from closeread.kristeva.readings import extract
from closeread.kristeva.words import quote
from closeread.ledger import Ledger
from closeread.llm import Asker, Client

NAMES = Names(["Ada Roe", "Marian Holt"])


@pytest.fixture
def read(tmp_path):
    def run(*script, text=ESSAY, characters=9999):
        script = [json.dumps(step) if isinstance(step, dict) else step for step in script]
        with scripted_server(*script) as server:
            asker = Asker(Client(model="m", base_url=server.url, cache=tmp_path, retries=0, concurrency=1))
            found = extract(
                [Essay(POEM, text, "line 2", "e")], NAMES, asker, ledger := Ledger(), characters, 2
            )
        return next(iter(found.values()), None), ledger, server.calls

    return run


@pytest.fixture
def drafts(read):
    return make_drafts(read(NOTES)[0], POEM, Ledger())


def test_a_quotation_is_given_in_the_passages_own_words():
    assert quote("“SLATE GREY sky / and marian”", POEM) == "slate-grey sky, / And Marian"
    assert quote("gulls . . . bells…harbour", POEM) == "gulls … bells … harbour"
    assert quote("the raven nevermore", 'Quoth the Raven, "Nevermore."') == "the Raven, Nevermore"
    assert quote("学而时习", "子曰：学而，时习之") == "学而，时习"
    assert [quote(text, POEM) for text in ("arbour", "gulls scatter", "gulls … crows", "…")] == [None] * 4


def test_each_type_asks_for_its_own_note_and_states_the_answers_before_it(drafts):
    assert Counter(draft.type for draft in drafts) == COUNTS
    first = {draft.type: draft for draft in reversed(drafts)}
    feature = "Personification in “The harbour sleeps”: The harbour is given a body's rest."
    context = "Historical: The herring failed in those years."
    assert {kind: draft.right for kind, draft in first.items()} == {
        "Q1": "Personification",
        "Q2": "“The harbour sleeps”",
        "Q3": "The harbour is given a body's rest.",
        "Q4": "It makes the town seem still.",
        "Q5": feature,
        "Q6": "The stillness sets off the one person at work.",
        "Q7": context,
        "Q8": context,
        "Q9": "It shows that the mending is in vain.",
        "Q10": feature,
        "Q11": "The harbour sleeps because no fish are landed.",
    }
    stated = {
        "Q1": "Q2",
        "Q2": "Q1",
        "Q3": "Q1 Q2",
        "Q4": "Q1 Q2 Q3",
        "Q6": "Q5",
        "Q9": "Q7",
        "Q11": "Q7 Q10",
    }
    for kind, earlier in (stated | {"Q10": "Q7"}).items():
        for answer in (first[name] for name in earlier.split()):
            assert answer.right.removeprefix("Historical: ").lower() in first[kind].stem.lower()
            assert kind in ("Q1", "Q2") or answer.id in first[kind].after
    assert all(draft.right.lower() not in draft.stem.lower() for draft in drafts)
    assert {kind for kind, draft in first.items() if draft.wrong} == {"Q5", "Q8", "Q10"}
    assert first["Q8"].wrong == ("Literary: The elegy mourns and then consoles.",)
    assert {text.split()[0] for text in first["Q5"].wrong} == {"Simile", "Repetition", "Elegiac"}
    assert [d.stem for d in drafts if d.right == "Elegiac tone"] == [
        "Every image is one of loss. Which device of the passage is this?"
    ]
    assert "The town has given up" in first["Q5"].stem and "never be of use" in first["Q8"].stem
    assert not any(map(gives_away, drafts))


def test_no_question_has_an_answer_that_only_the_essays_writer_could_know(read):
    unplaced = notes(features_1={"location": ""}, features_2={"location": ""}, features_0={"supports": ""})
    drafts = make_drafts(read(unplaced)[0], POEM, Ledger())
    stems = [draft.stem for draft in drafts if draft.type == "Q1"]
    assert len(set(stems)) == len(stems) == 4
    assert not any(" most " in draft.stem for draft in drafts)
    assert {"Q5", "Q6"} & {draft.type for draft in drafts} == {"Q6"}


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"contexts_0": {"elements": "Sea poems often personified the port."}}, "Q10"),
        ({"contexts_0": {"elements": "Sailors say the harbour sleeps in a bad year."}}, "Q10"),
        ({"features_0": {"supports": "The personification shows a town that has given up."}}, "Q5"),
        ({"features_3": {"elements": "Every image is elegiac."}}, "Q1"),
        ({"features_1": {"purpose": "It compares gulls to torn paper."}}, "Q4"),
        ({"contexts_0": {"supports": "Those years, when herring failed, were hard."}}, "Q8"),
    ],
)
def test_a_note_that_would_give_an_answer_away_is_sent_back_once(read, change, kind):
    reading, _, calls = read(notes(**change))
    assert len(calls) == 2 and "would give away its answer" in calls[1].prompt
    assert [draft.type for draft in make_drafts(reading, POEM, Ledger()) if gives_away(draft)] == [kind]


@pytest.mark.parametrize(
    ("location", "kept", "complaint"),
    [
        ("the harbour sleeps … the harbour dreams", "The harbour sleeps", "not the passage's exact words"),
        ("tides are debts … the harbour sleeps", "The harbour sleeps", "the essay does not quote"),
        ("the harbour sleeps beneath", "The harbour sleeps beneath", None),  # the essay has most of it
    ],
)
def test_a_misquoted_piece_does_not_cost_the_rest_of_a_location(read, location, kept, complaint):
    reading, _, calls = read(notes(features_0={"location": location}))
    assert reading.features[0].location == kept
    assert complaint in calls[1].prompt if complaint else len(calls) == 1


def test_a_note_that_is_as_good_as_the_right_one_is_not_an_option(read):
    feature, context = (
        {k: NOTES[n][0][k] for k in ("significance", "supports")} for n in ("features", "contexts")
    )
    both = notes(features_1=feature, contexts_1=context)
    both["links"].append({"feature": 3, "context": 1, "connection": "The bells toll for the trade."})
    drafts = make_drafts(read(both)[0], POEM, ledger := Ledger())
    rivals = [(d.type, sorted(text.split()[0] for text in d.wrong)) for d in drafts if d.wrong]
    assert rivals == [("Q5", ["Elegiac", "Repetition"])] * 2 + [("Q10", ["Elegiac", "Simile"])] * 2
    assert [row["item"][:2] for row in ledger.dropped] == ["Q8", "Q8"]


def test_a_misquotation_is_sent_back_and_then_costs_only_its_own_notes(read):
    bad = notes(
        features_0={"location": "the harbour dreams"},
        features_1={"location": "tides are debts"},
        features_2={"purpose": "As Ada says, it drags."},
        features_3={"purpose": "Marian mourns."},
        contexts_1={"elements": "[Name] read an elegy."},
    )
    reading, _, calls = read(bad, "Sorry.")
    assert "“the harbour dreams” is not" in calls[1].prompt
    assert [(f.type, f.location) for f in reading.features] == [("Simile", ""), ("elegiac tone", "")]
    assert (len(reading.contexts), reading.links) == (1, [])
    assert Counter(reason for reason, _ in reading.dropped) == {
        "quotes what is not in the passage": 1,
        "a location that the essay does not quote": 1,
        "names a student": 2,
        "a link with an end missing": 1,
    }


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ('{"features": "none"}', "the reply is not the JSON asked for"),
        (completion('{"features": [', "length"), "the reply was cut"),
        (notes(features_1={"id": 1}), "the reply is unfit"),
        (failure(500, "Ada Roe broke it"), "the call failed"),
    ],
)
def test_an_essay_with_no_usable_reply_is_counted(read, reply, reason):
    reading, ledger, _ = read(reply)
    assert (reading, [row["reason"] for row in ledger.dropped]) == (None, [reason])
    assert "Ada" not in str(ledger.dropped)


def test_the_notes_on_a_long_essays_parts_are_joined(read):
    second = {
        "features": [NOTES["features"][1] | {"id": 1, "significance": "It matters."}],
        "contexts": [{"id": 1, "type": "cultural", "elements": "Letters were rare."}],
        "links": [{"feature": 1, "context": 1, "connection": "Paper was dear."}],
    }
    reading, *_ = read(NOTES, second, text=f"{ESSAY}\n\n{ESSAY}!", characters=len(ESSAY) + 9)
    assert (len(reading.features), reading.features[1].significance) == (4, "It matters.")
    assert [(link.feature, link.context) for link in reading.links] == [(0, 0), (1, 2)]


@pytest.mark.parametrize(
    ("kind", "bad", "fault"),
    [
        ("Q1", "personification.", "is a right answer"),
        ("Q1", "Sustained personification", "is a kind of a right answer"),
        ("Q1", "metonymy", "is a right answer"),  # by another essay
        ("Q2", "the harbour dreams", "is not the passage's exact words"),
        ("Q2", "sleeps beneath", "overlaps a right answer"),
        ("Q3", "None of the above", "refers to the other options"),
        ("Q3", "Ada Roe sees a body's rest", "has a personal name"),
        ("Q3", "long " * 40, "is far from the right answer's length"),
        ("Q3", "The net is a WORD", "repeats another"),
        ("Q3", " ", "is blank"),
        ("Q7", "The cod failed in those years.", "does not open with its kind"),
        ("Q7", "literary: the elegy mourns and then consoles", "is a right answer"),
    ],
)
def test_a_bad_distractor_is_sent_back(drafts, tmp_path, kind, bad, fault):
    good = {
        "Q1": ["Pun", "Irony", "Zeugma"],
        "Q2": ["“mends the net”", "“tides are debts”", "“knots the twine”"],
        "Q3": ["The net is a word.", "The sky is a roof.", "The gulls are a mob."],
        "Q7": [f"Cultural: Nets were {what}." for what in ("dear", "blessed", "burnt")],
    }[kind]
    draft = next(draft for draft in drafts if draft.type == kind)
    other = drafts[0].feature.model_copy(update={"location": "harbour"})
    known = [*drafts, Draft("Q1", POEM, "Which?", "Metonymy", "", "", feature=other)]
    replies = [json.dumps({"distractors": options}) for options in ([*good[:2], bad], good)]
    with scripted_server(*replies) as server:
        asker = Asker(Client(model="m", base_url=server.url, cache=tmp_path))
        assert write_distractors([draft], known, NAMES, asker, ledger := Ledger(), 1) == {}
        assert write_distractors([draft], known, NAMES, asker, Ledger(), 2) == {draft.id: good}
    assert f"option 3 {fault}" in ledger.dropped[0]["detail"]
    assert f"option 3 {fault}" in server.calls[1].prompt


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(["Q5", "Q8"]), st.integers(1, 3)), max_size=40), st.integers(0, 40))
def test_right_answers_are_evenly_placed_in_each_type_even_when_added_later(shapes, split):
    drafts = [
        Draft(kind, "", str(n), "right", "", "", wrong=tuple("xyz"[:wrong]))
        for n, (kind, wrong) in enumerate(shapes)
    ]
    questions = place(drafts[:split], {}, "", [], 0)
    questions += place(drafts[split:], {}, "", questions, 0)
    assert [q.options["ABCD".index(q.answer)] for q in questions] == ["right"] * len(drafts)
    used = Counter((q.tags["type"], len(q.options), q.answer) for q in questions)
    for kind, wrong in shapes:
        counts = [used[kind, wrong + 1, letter] for letter in "ABCD"[: wrong + 1]]
        assert max(counts) - min(counts) <= 1


def test_a_models_habits_do_not_become_answers_or_mark_them(read):
    habits = notes(
        features_0={"type": "**Allusion to Homer**", "purpose": "The essay argues that it stills the town."},
        features_1={
            "type": "Extended Simile",
            "purpose": "Not specified in the essay.",
            "significance": "N/A",
        },
        features_2={"elements": "None"},
        features_3={"location": "n/a", "purpose": "None of the images is bright."},
        contexts_0={"type": "Historical context"},
    )
    drafts = make_drafts(read(habits)[0], POEM, Ledger())
    rights = {kind: [draft.right for draft in drafts if draft.type == kind] for kind in COUNTS}
    assert rights["Q1"] == ["Allusion to Homer", "Extended simile", "Repetition", "Elegiac tone"]
    assert rights["Q4"] == ["It stills the town.", "None of the images is bright."]
    assert rights["Q7"][0] == "Historical: The herring failed in those years."
    assert rights["Q5"] == ["Allusion to Homer in “The harbour sleeps”."]  # as bare as the repetition is
    assert not any(":" in option for draft in drafts if draft.type == "Q5" for option in draft.wrong)


def test_a_worse_second_reply_does_not_cost_the_first(read):
    reading, *_ = read(notes(features_0={"location": "the harbour dreams"}), notes(features_1={"id": 1}))
    assert len(reading.features) == 3


def test_an_essay_with_no_notes_is_counted(read):
    assert [reason for reason, _ in read({"features": [], "contexts": []})[0].dropped] == ["none were taken"]


@pytest.mark.parametrize(
    ("kind", "right", "wrong", "fault"),
    [
        ("Q4", "It " * 20, ["a " * 9, "b " * 9, "c " * 10], "all are much shorter"),
        ("Q4", "It " * 9, ["a " * 20, "b " * 20, "c " * 20], "all are much longer"),
        ("Q2", "“gulls … bells”", ["mends the net", "tides are", "the twine"], "in pieces"),
    ],
)
def test_a_right_answer_may_not_stand_out(tmp_path, kind, right, wrong, fault):
    draft = Draft(kind, POEM, "Which?", right, "", "")
    with scripted_server(json.dumps({"distractors": wrong})) as server:
        asker = Asker(Client(model="m", base_url=server.url, cache=tmp_path))
        assert write_distractors([draft], [draft], NAMES, asker, ledger := Ledger(), 1) == {}
    assert fault in ledger.dropped[0]["detail"]


def test_wrong_options_are_first_sought_among_the_answers_to_other_questions(drafts, tmp_path):
    elsewhere = [
        Draft("Q7", "Another poem", "Which?", "Literary: The ode was sung.", "", ""),
        Draft("Q7", "Another poem", "Which?", "Cultural: Ada Roe was there.", "", ""),
        Draft("Q3", "Another poem", "What?", "The lark is a flame.", "", ""),
    ]
    asked = [next(draft for draft in drafts if draft.type == kind) for kind in ("Q3", "Q7")]

    def copy(call):
        return json.dumps({"distractors": re.findall("^Candidate: (.*)", call.prompt, re.M)})

    with scripted_server(copy) as server:
        asker = Asker(Client(model="m", base_url=server.url, cache=tmp_path, concurrency=1))
        written = write_distractors(asked, [*drafts, *elsewhere], NAMES, asker, Ledger(), 1)
    assert {*written[asked[0].id], asked[0].right} == {d.right for d in drafts if d.type == "Q3"}
    # Not the passage's other context, which is as right, nor one with a student's name.
    assert re.findall("Candidate: (.*)", server.calls[1].prompt) == ["Literary: The ode was sung."]


def test_the_right_answer_is_as_often_the_longest_as_the_shortest(tmp_path):
    """Although the model's own habit is to write shorter options."""
    drafts = [Draft("Q4", POEM, f"Why {n}?", "It makes the town seem still.", "", "") for n in range(48)]
    shorter = ["It warms the quay.", "It hurries us on.", "It mocks her work."]
    longer = [f"{text[:-1]} for a while longer." for text in shorter]

    def write(call):
        return json.dumps({"distractors": [*shorter, *longer] if "they have 18" in call.prompt else shorter})

    with scripted_server(write) as server:
        asker = Asker(Client(model="m", base_url=server.url, cache=tmp_path))
        written = write_distractors(drafts, [], NAMES, asker, Ledger(), 3)
    ranks = Counter(len(set(three) & set(longer)) for three in written.values())
    assert len(written) == 48 and all(5 <= ranks[count] <= 19 for count in range(4))
