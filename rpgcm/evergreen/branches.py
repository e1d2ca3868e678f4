"""A question as four rows of tokens: in each, the stem and one option, then that option's evidence."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from closeread.passages import sentences
from closeread.questions import Question
from rpgcm.evergreen.evidence import Similarities, share_out
from rpgcm.rows import Row, RowMaker
from runkit.predictions import Prediction
from runkit.train.items import Batch, Items, Probabilities

LETTERS = "ABCD"


def is_answerable(question: Question) -> bool:
    return len(question.options) == len(LETTERS) and len(question.answer) == 1 and bool(question.passage)


class Branches(Items):
    """The network's width is fixed, so what does not fit is left out, and counted."""

    def __init__(
        self,
        questions: Sequence[Question],
        similarities: Sequence[Similarities],
        maker: RowMaker,
        length: int,
    ) -> None:
        self.questions, self.maker, self.room = questions, maker, length - maker.overhead(2)
        self.shortened = 0  # branches whose stem or option did not fit
        self._passage_tokens = self._shown_tokens = 0
        self._rows = [self._branches(*pair) for pair in zip(questions, similarities, strict=True)]
        self.rows, self.widths, self.targets = (np.full(len(questions), n) for n in (len(LETTERS), length, 1))

    @property
    def shown_share(self) -> float:
        """Of the passages' tokens, those that are in some branch."""
        return self._shown_tokens / max(self._passage_tokens, 1)

    def collate(self, numbers: Sequence[int]) -> Batch:
        targets = torch.tensor([LETTERS.index(self.questions[number].answer) for number in numbers])
        rows = [row for number in numbers for row in self._rows[number]]
        return self.maker.pad(rows) | {"targets": targets}

    def predictions(self, outputs: Mapping[int, Probabilities]) -> list[Prediction]:
        predictions = []
        for number, question in enumerate(self.questions):
            shares = dict(zip(LETTERS, outputs[number][0].astype(float).round(4).tolist(), strict=True))
            details = {"place": question.place, **question.tags, "probabilities": shares}
            answer = LETTERS[outputs[number][0].argmax()]
            predictions.append(
                Prediction(question.id or str(number), question.group, question.answer, answer, details)
            )
        return predictions

    def _branches(self, question: Question, similarities: Similarities) -> list[Row]:
        texts = sentences(question.passage)
        tokens = self.maker.tokenize([question.stem, *question.options, *texts])
        stem, parts = tokens[question.stem].ids, [tokens[text].ids for text in texts]
        most = 3 * self.room // 4  # for the stem and the option
        queries = []
        for option in (tokens[option].ids for option in question.options):
            self.shortened += len(stem) + len(option) > most
            # The stem loses its start, since its end says whether the right or the wrong option is wanted.
            queries.append(np.concatenate([stem, option[: most - min(len(stem), most // 4)]])[-most:])
        rooms = [self.room - len(query) for query in queries]
        shown = np.zeros(len(parts), int)
        rows: list[Row] = []
        for query, room, chosen in zip(
            queries, rooms, share_out(similarities, [*map(len, parts)], rooms), strict=True
        ):
            rows.append((query, np.concatenate([stem[:0], *(parts[index] for index in chosen)])[:room]))
            for index in chosen:
                shown[index] = max(shown[index], min(len(parts[index]), room))
        self._passage_tokens += sum(map(len, parts))
        self._shown_tokens += int(shown.sum())
        return rows
