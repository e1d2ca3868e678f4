"""Label the rows of a file with a fine-tuned model or EVERGREEN. Every column comes back, with two more."""

import argparse
import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from rpgcm_cli.book_files import add_input_flags, check_outputs, start
from rpgcm_cli.console import one_line_errors
from runkit.errors import UserError
from runkit.files.records import read_records
from runkit.files.writers import WRITERS, write_rows
from runkit.progress import progress

log = logging.getLogger("rpgcm_cli.predict")


@one_line_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the model folder of a fine-tuning or of an EVERGREEN run")
    parser.add_argument("file", type=Path, help="CSV, TSV, a workbook, JSON, JSON Lines or Parquet")
    parser.add_argument("-o", "--output", type=Path, required=True, help=f"ends in {' or '.join(WRITERS)}")
    parser.add_argument("--text", default="text", metavar="COLUMN", help="the text's column (default: text)")
    parser.add_argument("--pair", metavar="COLUMN", help="the second text's, for a classifier of pairs")
    add_input_flags(parser)
    arguments = parser.parse_args()
    file, output = arguments.file, arguments.output
    if output.suffix.lower() not in WRITERS:
        raise UserError(f"{output}: its name must end in {' or '.join(WRITERS)}")
    if not file.is_file():
        raise UserError(f"{file}: no such file")
    check_outputs([output], [file])
    start()
    from rpgcm.apply.predict import Columns, load_predictor, predict_rows, survey

    predictor = load_predictor(
        arguments.model, Columns(arguments.text, arguments.pair), arguments.accelerator
    )
    read = partial(read_records, file, predictor.needed, encoding=arguments.encoding)
    names, count = survey(predictor, read())
    if not count:
        raise UserError(f"{file}: holds no rows")

    def rows() -> Iterator[dict[str, Any]]:
        with progress("Predicting", count, "rows") as advance:
            for row in predict_rows(predictor, read()):
                advance(1)
                yield row

    write_rows(output, names, rows())
    log.info("Wrote %s rows to %s", f"{count:,}", output)


if __name__ == "__main__":
    main()
