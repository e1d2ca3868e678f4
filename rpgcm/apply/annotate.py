"""A book's punctuation, words, entities, variant forms and loans, each tied to its page and line."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rpgcm.apply.annotations import AnnotatedPassage, Annotation
from rpgcm.books import Block, Lines, Passage, batched, read_string
from rpgcm.books.characters import as_read, edges
from rpgcm.hanzi.variants import usual_form
from rpgcm.tasks.marks import is_written
from rpgcm.tasks.punctuation import CHARACTERS_AT_ONCE, Mark, Punctuator, with_marks
from rpgcm.tasks.trained import TrainedModel
from runkit.distributed.machine import pick_accelerator
from runkit.errors import UserError

ROLES = ("punctuator", "words", "entities")  # the tasks of conf/task/annotators.yaml

Folder = str | Path | None


def models_in(run_dir: str | Path) -> dict[str, Path]:
    """`Annotator`'s arguments, from the folder of `rpgcm-evaluate task=annotators`."""
    folder = Path(run_dir).expanduser()
    cards = {role: min(folder.glob(f"{role}/seed-*/model/task.json"), default=None) for role in ROLES}
    if not any(cards.values()):
        raise UserError(
            f"{run_dir}: holds no models: make them with "
            f"`rpgcm-evaluate task=annotators model.name=<an encoder> run_dir={run_dir}`"
        )
    return {role: card.parent for role, card in cards.items() if card}


def model_for(role: str, folder: str | Path) -> str | Path:
    """A model's own folder, or its part of a run of `task=annotators`."""
    return models_in(folder).get(role, folder) if (Path(folder) / role).is_dir() else folder


class Annotator:
    """Every model is optional. Variant forms come from a table, and need none.

    Args:
        punctuator: A model with a `marks` head. The others read the text with its marks.
        words: A model with a `spans` head whose spans are words, such as EvaHan's.
        entities: One whose spans are names, such as CHisIEC's.
        loans: A model that `LoanFinder` takes.
    """

    def __init__(
        self,
        punctuator: Folder = None,
        words: Folder = None,
        entities: Folder = None,
        loans: Folder = None,
        accelerator: str = "auto",
    ) -> None:
        self.punctuator = Punctuator(punctuator, accelerator) if punctuator else None
        named = {"words": words, "entities": entities}
        self.taggers = {
            layer: TrainedModel(folder, accelerator, head="spans")
            for layer, folder in named.items()
            if folder
        }
        self.loans = None
        if loans:
            from rpgcm.apply.loans import LoanFinder

            self.loans = LoanFinder(loans, pick_accelerator(accelerator))

    def read(self, text: str, lines: Lines = "auto", file: str = "") -> list[AnnotatedPassage]:
        """For a text that is in memory, in plain text or Mandoku."""
        return list(self.annotate(read_string(text, lines), file))

    def annotate(self, blocks: Iterable[Block], file: str) -> Iterator[AnnotatedPassage]:
        for batch in batched(blocks, CHARACTERS_AT_ONCE):
            drafts = self._punctuated(batch, file)
            running = [draft for draft in drafts if draft.result.kind != "heading"]
            self._tag(running)
            self._find_loans(running)
            for draft in drafts:
                for index, character in enumerate(draft.read):
                    if (usual := usual_form(character)) != character:
                        draft.result.variants.append(draft.annotation(index, index + 1, usual, None))
                yield draft.result

    def _punctuated(self, blocks: Sequence[Block], file: str) -> list["_Draft"]:
        texts = [p.text for block in blocks for p in block.passages if p.kind != "heading"]
        found = iter(self.punctuator.marks(texts) if self.punctuator else [[] for _ in texts])
        drafts = []
        for block in blocks:
            host = None
            for passage in block.passages:
                draft = _Draft(block, passage, [] if passage.kind == "heading" else next(found), file)
                if passage.kind != "commentary":
                    host = draft
                elif host:
                    draft.result.anchor = bisect_left(host.offsets, passage.offsets[0])
                drafts.append(draft)
        return drafts

    def _tag(self, drafts: Sequence["_Draft"]) -> None:
        for layer, tagger in self.taggers.items():
            for draft, spans in zip(drafts, tagger.spans([draft.read for draft in drafts]), strict=True):
                written = (span for span in spans if any(map(is_written, draft.read[span.start : span.stop])))
                setattr(draft.result, layer, [draft.annotation(*span) for span in written])

    def _find_loans(self, drafts: Sequence["_Draft"]) -> None:
        if self.loans is None:
            return
        for draft, guesses in zip(drafts, self.loans.candidates([d.read for d in drafts]), strict=True):
            for position, probability, originals in sorted(guesses, key=lambda guess: -guess.probability):
                found = draft.annotation(position, position + 1, originals[0][0], round(probability, 4))
                ranked = tuple((original, round(share, 4)) for original, share in originals)
                draft.result.loans.append(found._replace(originals=ranked))


class _Draft:
    """A passage with its marks. The models read `read`, which has one code point for each character."""

    def __init__(self, block: Block, passage: Passage, marks: Sequence[Mark], file: str) -> None:
        text = with_marks(passage.text, marks)
        self.block, self.read = block, as_read(text)
        self.edges = edges(text)
        # In the block's source. An added mark has the offset of the character before it.
        self.offsets = sorted([*passage.offsets, *(passage.offsets[mark.offset - 1] for mark in marks)])
        self.result = AnnotatedPassage(file, *block.place(self.offsets[0]), passage.kind, text)
        first, last = (bisect_right(block.pages, self.offsets[i], key=lambda page: page[0]) for i in (0, -1))
        self.result.pages = [
            (bisect_left(self.offsets, at), str(page)) for at, page in block.pages[first:last]
        ]
        for earlier, (offset, mark, probability) in enumerate(marks):
            self.result.marks.append(self._at(offset + earlier, offset + earlier + 1, mark, probability))

    def annotation(self, start: int, stop: int, label: str, probability: float | None) -> Annotation:
        """Of the characters from `start` to `stop` in `read`."""
        return self._at(self.edges[start], self.edges[stop], label, probability)

    def _at(self, start: int, stop: int, label: str, probability: float | None) -> Annotation:
        place = self.block.place(self.offsets[start])
        return Annotation(start, stop, self.result.text[start:stop], label, probability, *place)
