"""A model-written poem and essay, and a scripted server's step that reads essays and writes distractors."""

import copy
import json
import re

from saved_as import table, write

POEM = """The harbour sleeps beneath a slate-grey sky,
And Marian mends the net her father cast;
The gulls, like scraps of letters, scatter by,
While slow, slow bells are counting out the past.
She knots the twine {{ 7 * 7 }} and {% raw %} will not turn her head,
For tides are debts, and {0} always paid in salt."""

ESSAY = """In "The harbour sleeps" the town is a body at rest. The gulls are "like scraps of letters", and the
"slow, slow bells" drag. Marian lives in the years when the herring failed. The poem is an elegy."""

NOTES = {
    "features": [
        {
            "id": 1,
            "type": "personification",
            "location": "the harbour sleeps",
            "elements": "The harbour is given a body's rest",
            "purpose": "it makes the town seem still",
            "significance": "The stillness sets off the one person at work.",
            "supports": "The town has given up, and only Marian has not.",
        },
        {
            "id": 2,
            "type": "Simile",
            "location": '"like scraps of letters"',
            "elements": "Gulls are compared to torn paper.",
            "purpose": "It hints at news that never came.",
            "significance": None,
        },
        {
            "id": 3,
            "type": "repetition",
            "location": ["slow, slow"],
            "elements": "One adjective is said twice.",
        },
        {"id": 4, "type": "elegiac tone", "elements": "Every image is one of loss."},
    ],
    "contexts": [
        {
            "id": 1,
            "type": "historical",
            "elements": "The herring failed in those years.",
            "significance": "It shows that the mending is in vain.",
            "supports": "Marian's work will never be of use.",
        },
        {"id": 2, "type": "Literary", "elements": "The elegy mourns and then consoles."},
    ],
    "links": [{"feature": 1, "context": 1, "connection": "The harbour sleeps because no fish are landed."}],
}
COUNTS = {"Q1": 4, "Q2": 3, "Q3": 4, "Q4": 2, "Q5": 1, "Q6": 1, "Q7": 2, "Q8": 1, "Q9": 1, "Q10": 1, "Q11": 1}


def course(folder, *rows, header=("student", "passage", "essay", "grade"), name="essays.csv"):
    return write(folder, name, table([header, *rows]))


def notes(**changes):
    """`NOTES` with other fields, as in features_0={"type": "pun"}."""
    changed = copy.deepcopy(NOTES)
    for place, fields in changes.items():
        kind, index = place.split("_")
        changed[kind][int(index)] |= fields
    return changed


def first_prompt(call):
    return call.body["messages"][0]["content"]


def wrong_options(prompt):
    """Some longer than the right one, and some shorter where that can be."""
    right = re.search("^Right answer: (.*)", prompt, re.M)[1]
    if "name of a device" in prompt:
        return ["1. hyperbole", "Oxymoron", "litotes.", "Pun", "Rhetorical question", "Pathetic fallacy"]
    if "other words of the passage" in prompt:
        last = prompt.partition("\n</passage>")[0].split("\n")[-2:]
        return re.findall("[A-Za-z]+(?: [A-Za-z]+){2}", "\n".join(last))
    kind, text = re.fullmatch(r"(\w+: |)(.*)", right).groups()
    longer = [f"{kind}{word} {text}" for word in ("hardly", "never", "seldom")]
    return [*longer, *(kind + text[cut:] for cut in (1, 2, 3))]


def reader(read=lambda prompt: NOTES, mislead=wrong_options):
    def step(call):
        prompt = first_prompt(call)
        return json.dumps(read(prompt) if "<essay>" in prompt else {"distractors": mislead(prompt)})

    return step
