"""A task's splits, from its name and a file."""

from functools import cache

from rpgcm.tasks.data import load_splits
from rpgcm.tasks.files import Selection
from rpgcm_cli.config import load_config
from rpgcm_cli.task_files import locate


@cache
def task_named(name):
    """Overrides may follow the name, after spaces."""
    config = load_config([*f"task={name}".split(), "data.path=any", "llm.model=any"], "evaluate")
    return locate(config.tasks[0], config.data, config.encoding)[0]


def load(name, path, **data):
    """By default, the training file and the scored file are the same one."""
    return load_splits(task_named(name), Selection(path, **{"test": path, "heldout": 0} | data))
