"""A draft and its wrong options as a question, with the right answers spread evenly over the letters."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from closeread.kristeva.drafts import Draft
from closeread.questions import Question
from runkit.files.cache import fingerprint


def place(
    drafts: Sequence[Draft],
    written: Mapping[str, Sequence[str]],
    writer: str,
    earlier: Sequence[Question],
    seed: int,
) -> list[Question]:
    """Among questions of one type and number of options, each takes the letter that is used least so far.

    Args:
        written: The distractors that the model `writer` made, by id.
        earlier: They stay as they are, since reviews refer to them, but their letters count.
    """
    in_type = Counter((q.tags.get("type"), len(q.options), q.answer) for q in earlier)
    in_all = Counter((len(q.options), q.answer) for q in earlier)
    questions = []
    for draft in sorted(drafts, key=lambda draft: fingerprint(seed, draft.id)):
        options = list(draft.wrong or written[draft.id])
        count, generator = len(options) + 1, random.Random(fingerprint(seed, draft.id))
        generator.shuffle(options)
        letters = generator.sample(ascii_uppercase[:count], count)
        answer = min(letters, key=lambda letter: (in_type[draft.type, count, letter], in_all[count, letter]))
        in_type[draft.type, count, answer] += 1
        in_all[count, answer] += 1
        options.insert(ascii_uppercase.index(answer), draft.right)
        tags = {"type": draft.type, "essay": draft.essay, "model": draft.model}
        tags |= {} if draft.wrong else {"distractor_model": writer}
        questions.append(Question(draft.id, draft.stem, tuple(options), answer, draft.passage, tags=tags))
    return questions
