"""A task's keys as the task and its files, for an encoder and an LLM alike."""

from collections.abc import Iterator
from contextlib import contextmanager

from rpgcm.hanzi import tongjiazi
from rpgcm.tasks.files import Selection
from rpgcm.tasks.readers import LOAN_READERS
from rpgcm.tasks.task import Task
from rpgcm_cli.data_sources import locate_source
from rpgcm_cli.schemas import tasks as task_schema
from runkit.errors import UserError


def locate(settings: task_schema.Task, data: task_schema.TaskData, encoding: str) -> tuple[Task, Selection]:
    """Fetches the task's source if no data is named."""
    if settings.reader in LOAN_READERS and not data.path:
        path = tongjiazi.fetch()
    elif data.path or settings.source:
        path = locate_source(settings.source, data.path, settings.folder)
    else:
        raise UserError(
            f"task={settings.name} has no public source to fetch: set data.path to its folder or file "
            "(docs/task-data.md gives the layout)"
        )
    task = Task(**settings.model_dump(include=set(Task.__dataclass_fields__)))
    return task, Selection(
        path, **data.model_dump(exclude={"path"}), encoding=encoding, fetched=not data.path
    )


@contextmanager
def one_of(config: task_schema.SuiteConfig, task: str) -> Iterator[None]:
    """In a suite, an error also says how to go on without this task."""
    try:
        yield
    except UserError as error:
        if len(config.tasks) == 1:
            raise
        raise UserError(f"{error} (task.suite.{task}=null leaves this task out)") from error
