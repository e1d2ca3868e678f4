"""Masked characters of woodblock text, scored alike for any model, with paired intervals."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import stats

from benchmarks.woodblock.peers import han_token_ids, head, masked_states, token_ids
from rpgcm.hanzi.strokes import stroke_table
from rpgcm.hanzi.variants import base_character, search_form, usual_form
from runkit.distributed.machine import DTYPES, pick_precision

LENGTH = 62  # characters in a passage
_GAP = 4  # the least distance between two masks
_ROWS_AT_ONCE = 32


@dataclass(frozen=True)
class Passage:
    text: str
    masks: list[int]


def choose(texts: Sequence[str], eligible: Callable[[str], list[int]], rows: int, most: int) -> list[Passage]:
    """The first `rows` passages that have an eligible Han character, with up to `most` masks in each."""
    rng, passages = np.random.default_rng(0), []
    for text in texts:
        masks: list[int] = []
        for place in rng.permutation(eligible(text)).tolist():
            if (
                len(masks) < most
                and text[place] in stroke_table()
                and all(abs(place - m) >= _GAP for m in masks)
            ):
                masks.append(place)
        if masks:
            passages.append(Passage(text, sorted(masks)))
        if len(passages) == rows:
            break
    return passages


def next_to(unknown: Collection[str]) -> Callable[[str], list[int]]:
    """Known characters that have an unknown one beside them."""
    return lambda text: [
        place
        for place, character in enumerate(text)
        if character not in unknown and any(c in unknown for c in text[max(place - 1, 0) : place + 2])
    ]


def in_names(names: Collection[str], unknown: Collection[str]) -> Callable[[str], list[int]]:
    """The characters of names that contain an unknown one. `names` are in `search_form`."""

    def eligible(text: str) -> list[int]:
        plain = search_form(text)
        spans = (range(start, start + size) for size in (2, 3, 4) for start in range(len(text) - size + 1))
        named = (span for span in spans if plain[span.start : span.stop] in names)
        return sorted({place for span in named if any(text[i] in unknown for i in span) for place in span})

    return eligible


class Scorer:
    """Every model answers over all Han characters.

    Where characters share a token, such as [UNK], they share its probability by how often training had each.
    """

    def __init__(self, model: Any, tokenizer: Any, counts: Mapping[str, int]) -> None:
        self.model, self.tokenizer = model.eval().to(DTYPES[pick_precision("auto", "cpu")]), tokenizer
        ids = han_token_ids(tokenizer)
        self.ids = {character: ids.get(base_character(character), ids[character]) for character in ids}
        singletons = sum(count == 1 for count in counts.values())
        weights = {c: counts.get(c, 0) + singletons / len(ids) for c in ids}
        self._add_variant_priors(weights, counts)
        totals: dict[int, float] = defaultdict(float)
        for character, token in self.ids.items():
            totals[token] += weights[character]
        self.places = {character: place for place, character in enumerate(ids)}
        self.forms = torch.tensor([ord(usual_form(character)) for character in ids])
        self.tokens = torch.tensor(list(self.ids.values()))
        self.shares = torch.tensor([weights[c] / totals[token] for c, token in self.ids.items()]).log()

    @torch.no_grad()
    def score(self, passages: Sequence[Passage], among: Collection[str] = ()) -> np.ndarray:
        """[masks, 3]: the loss, whether it was right, and whether it was in any form of the character.

        With `among`, the answer is known to be one of those.
        """
        tokenizer, results = self.tokenizer, []
        chosen = torch.tensor([not among or character in among for character in self.places])
        for start in range(0, len(passages), _ROWS_AT_ONCE):
            chunk = passages[start : start + _ROWS_AT_ONCE]
            rows = [torch.tensor(token_ids(tokenizer, self._masked(passage))) for passage in chunk]
            logits = head(self.model)(masked_states(self.model, rows, tokenizer.mask_token_id)).float()
            logits = (logits[:, self.tokens] + self.shares).masked_fill(~chosen, -torch.inf)
            answers = torch.tensor([self.places[p.text[place]] for p in chunk for place in p.masks])
            losses = torch.nn.functional.cross_entropy(logits, answers, reduction="none")
            best = logits.argmax(1)
            results.append(
                torch.stack([losses, best == answers, self.forms[best] == self.forms[answers]], dim=1)
            )
        return torch.cat(results).numpy()

    def _add_variant_priors(self, weights: dict[str, float], counts: Mapping[str, int]) -> None:
        """As RPGCM has them: a token's own character once more, and each variant 2% of the token's count."""
        seen: dict[int, int] = defaultdict(int)
        for character, token in self.ids.items():
            seen[token] += counts.get(character, 0)
        for character, token in self.ids.items():
            if token != self.tokenizer.unk_token_id and base_character(character) == character:
                is_own = self.tokenizer.convert_ids_to_tokens(token) == character
                weights[character] += 1 if is_own else 0.02 * (seen[token] + 1)

    def _masked(self, passage: Passage) -> list[str]:
        tokenizer = self.tokenizer
        shown = [tokenizer.mask_token if i in passage.masks else c for i, c in enumerate(passage.text)]
        return [tokenizer.cls_token, *shown, tokenizer.sep_token]


def describe(scores: np.ndarray) -> str:
    return f"{scores[:, 0].mean():.3f}, {scores[:, 1].mean():.1%}, {scores[:, 2].mean():.1%}"


def paired(ours: np.ndarray, theirs: np.ndarray, passages: Sequence[Passage]) -> str:
    """Our loss and accuracies less theirs, with 95% intervals that treat a passage's masks as one draw."""
    owners = np.repeat(np.arange(len(passages)), [len(passage.masks) for passage in passages])
    differences = ours - theirs
    means = differences.mean(0)
    residuals = np.stack([np.bincount(owners, column) for column in (differences - means).T])
    errors = stats.t.ppf(0.975, len(passages) - 1) * np.sqrt((residuals**2).sum(1)) / len(owners)
    accuracies = (
        f"{100 * mean:+.1f} ± {100 * error:.1f}" for mean, error in zip(means[1:], errors[1:], strict=True)
    )
    return ", ".join([f"{means[0]:+.3f} ± {errors[0]:.3f}", *accuracies])
