"""The type and range of the keys of fine-tuning and evaluation. Their meanings are in conf/."""

from operator import attrgetter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from rpgcm_cli.schemas.common import (
    BaseTrainer,
    Folders,
    Fraction,
    GitSource,
    ModelName,
    Name,
    Names,
    Optimizer,
    RunConfig,
    Section,
    Seed,
    listed,
)
from runkit.files.names import plain
from runkit.files.paths import LocalPath

_HEADS = {
    "labelled_texts": "classes",
    "poems": "classes",
    "questions": "choices",
    "idiom_blanks": "choices",
    "offsets": "spans",
    "mentions": "spans",
    "conll": "spans",
    "tagged_words": "spans",
    "marked_characters": "marks",
    "punctuated_texts": "marks",
    "loan_positions": "spans",
    "loan_originals": "loan",
    "pairs": "translation",
    "aligned_lines": "translation",
}
_FIXED_LAYOUTS = ("conll", "tagged_words", "loan_positions", "loan_originals")
# The keys that only some readers use, and their defaults.
_READ_BY = {
    "columns.pair": ([], ("labelled_texts", "questions")),
    "columns.options": ([], ("questions", "idiom_blanks")),
    "columns.text": (["text"], _HEADS.keys() - {*_FIXED_LAYOUTS}),
    "columns.label": (["label"], _HEADS.keys() - {*_FIXED_LAYOUTS, "punctuated_texts"}),
    "header": ([], _HEADS.keys() - {*_FIXED_LAYOUTS, "aligned_lines"}),
    "labels": (
        [],
        [reader for reader, head in _HEADS.items() if head not in ("choices", "loan", "translation")],
    ),
    "into_classical": (False, ("pairs", "aligned_lines")),
}
_METRICS = {
    "classes": ("accuracy", "macro_f1"),
    "choices": ("accuracy",),
    "loan": ("accuracy",),
    "spans": ("f1",),
    "marks": ("f1",),
    "translation": ("bleu", "rouge_l"),
}


class Columns(Section):
    text: Annotated[Names, Field(min_length=1)]
    pair: Names
    options: Names
    label: Annotated[Names, Field(min_length=1)]


class Task(Section):
    name: Name
    reader: str
    head: str
    metric: str
    labels: Names
    columns: Columns
    ignore: Names
    header: Names
    train: Names
    test: Annotated[Names, Field(min_length=1)]
    folder: str | None
    source: GitSource | None
    instruction: str
    into_classical: bool
    paper: dict[str, float] | None
    paper_llms: dict[str, float] | None
    paper_note: str | None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.reader not in _HEADS:
            raise ValueError(f"reader={self.reader} is not one of {', '.join(_HEADS)}")
        if self.head != _HEADS[self.reader]:
            raise ValueError(f"reader={self.reader} needs head={_HEADS[self.reader]}")
        if self.metric not in _METRICS[self.head]:
            raise ValueError(f"head={self.head} needs metric={' or '.join(_METRICS[self.head])}")
        if len(set(map(plain, self.labels))) < len(self.labels):
            raise ValueError("two of the labels are the same, or differ only in case")
        for key, (default, readers) in _READ_BY.items():
            if self.reader not in readers and attrgetter(key)(self) != default:
                raise ValueError(f"reader={self.reader} does not use {key}: leave that key out")
        return self


class Suite(Section):
    name: Name
    suite: dict[str, Task | None]  # null leaves a task out


class Encoder(Section):
    name: ModelName
    freeze_resnet: bool


class Sample(Section):
    path: LocalPath | None
    test: LocalPath | None
    heldout: Fraction
    max_train: PositiveInt | None
    max_test: PositiveInt | None


class TaskData(Sample):
    cut: Annotated[float, Field(gt=0, lt=1)] | None
    keep_copies: bool


class Batch(Section):
    length: Annotated[int, Field(ge=16)] | None
    size: Annotated[int, Field(ge=1, le=2**16)]
    tokens: PositiveInt | None
    workers: NonNegativeInt


class EpochTrainer(BaseTrainer):
    max_steps: PositiveInt | None
    validate_every: PositiveInt | None


class SupervisedConfig(RunConfig):
    epochs: PositiveFloat
    batch: Batch
    optimizer: Optimizer
    trainer: EpochTrainer


class FinetuneConfig(SupervisedConfig):
    recipe: Literal["finetune"]
    task: Task
    model: Encoder
    data: TaskData


class SuiteConfig(RunConfig):
    """What fine-tuning an encoder on each task shares with prompting an LLM."""

    task: Suite
    data: TaskData
    against: Folders

    @model_validator(mode="before")
    @classmethod
    def _as_suite(cls, values: Any) -> Any:
        """One task is a suite of itself."""
        if "suite" in (task := values["task"]):
            return values
        return values | {"task": {"name": task.get("name"), "suite": {task.get("name"): task}}}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len({task.name for task in self.tasks}) < len(self.tasks):
            raise ValueError("each task of task.suite needs a name of its own")
        if not self.tasks:
            raise ValueError("task.suite has no task for this model: translation needs an LLM, as llm.model")
        if self.data.test and len(self.tasks) > 1:
            raise ValueError("data.test is one task's file, and cannot go with a suite")
        return self

    @property
    def tasks(self) -> list[Task]:
        return [task for task in self.task.suite.values() if task]


class EvaluateConfig(SuiteConfig, SupervisedConfig):
    recipe: Literal["evaluate"]
    model: Encoder
    seeds: Annotated[list[Seed], BeforeValidator(listed)]

    @model_validator(mode="after")
    def _has_each_seed_once(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError(f"seeds={self.seeds} has a seed twice")
        return self

    @property
    def tasks(self) -> list[Task]:
        return [task for task in super().tasks if task.name not in self.translations]

    @property
    def translations(self) -> list[str]:
        """The suite's tasks that an encoder cannot do."""
        return [task.name for task in self.task.suite.values() if task and task.head == "translation"]

    def member(self, task: Task, seed: int) -> FinetuneConfig:
        """One of the fine-tunings. In W&B they share a group with the evaluation."""
        tags = [f"task:{task.name}", *(tag for tag in self.logger.tags if not tag.startswith("task:"))]
        values = {key: getattr(self, key) for key in FinetuneConfig.model_fields}
        values |= {"recipe": "finetune", "task": task, "seed": seed}
        values["run_dir"] = self.run_dir / task.name / f"seed-{seed}"
        values["logger"] = self.logger.model_copy(update={"tags": tags})
        return FinetuneConfig(**values)
