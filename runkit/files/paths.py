"""A path as a config's value."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator


def _as_path(value: object) -> object:
    if value == "":  # an unset shell variable must not mean the working directory
        raise ValueError("the path is empty")
    return str(value) if isinstance(value, int) else value  # Hydra reads a folder named 2024 as a number


LocalPath = Annotated[Path, BeforeValidator(_as_path), AfterValidator(Path.expanduser)]
