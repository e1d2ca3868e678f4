"""The rows of a Parquet file, a few at a time."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from runkit.errors import first_line
from runkit.files.text_files import BadInput


def read_parquet(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row's place and fields."""
    import pyarrow.parquet  # slow to import, and seldom needed

    try:
        with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
            batches = file.iter_batches(batch_size=256, use_threads=False)
            for number, row in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1):
                yield f"{path}, row {number}", row
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise BadInput(f"{path}: broken Parquet file ({first_line(error)})") from error
