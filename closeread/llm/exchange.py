"""What is asked of a model, and what comes back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from closeread.chat import Message
from runkit.errors import UserError
from runkit.files.cache import fingerprint


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    max_tokens: int = 512
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0  # another seed asks for another sample
    top_logprobs: int = 0  # how many of the likeliest first tokens to report; services allow up to 20

    def __post_init__(self) -> None:
        if not (self.max_tokens >= 1 and self.temperature >= 0 and 0 < self.top_p <= 1):
            raise UserError(
                f"max_tokens={self.max_tokens}, temperature={self.temperature}, top_p={self.top_p}: "
                "they must be at least 1, at least 0, and above 0 up to 1"
            )

    @property
    def key(self) -> str:
        messages = [dict(message) for message in self.messages]
        sampling = self.max_tokens, float(self.temperature), float(self.top_p), self.seed
        return fingerprint(messages, *sampling, *filter(None, [self.top_logprobs]))


@dataclass(frozen=True)
class Reply:
    text: str
    status: Literal["complete", "cut", "failed", "partial"]  # partial: more of a stream will follow
    prompt_tokens: int
    completion_tokens: int
    error: str = ""
    cached: bool = False
    logprobs: Mapping[str, float] = field(default_factory=dict)  # by first token, where they were asked for
    reasoned: bool = False  # whether the server spent tokens on reasoning that is not in the text

    @staticmethod
    def failure(cause: str) -> "Reply":
        return Reply("", "failed", 0, 0, " ".join(cause.split())[:300])


class NoLogprobs(UserError):
    """They were asked for, and the model gives none."""


Deliver = Callable[[Request, Reply], None]  # called as soon as a reply is there
