"""What every command prints: the packages' logs, and one line for an error that the user can fix."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from runkit.errors import UserError, Waiting, full_disk


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Leave with one line and no traceback for what the user can fix."""
    try:
        yield
    except Waiting as waiting:
        print(f"waiting: {waiting}", file=sys.stderr)
        sys.exit(os.EX_TEMPFAIL)
    except UserError as error:
        sys.exit(f"error: {error}")
    except (HydraException, OmegaConfBaseException) as error:
        # Hydra's advice to append the key with + would only turn a typo into an unused key.
        gist = re.split(r"To append to your|Config search path|See https|\n\s+full_key", str(error))[0]
        sys.exit(f"error: {' '.join(gist.split())} (--help lists every key)")
    except Exception as error:
        if advice := full_disk(error):
            sys.exit(f"error: {advice}")
        raise


def show_logs(stream: TextIO) -> None:
    logging.basicConfig(format="%(message)s", stream=stream)
    for package in ("rpgcm_cli", "rpgcm", "hrtune", "closeread", "runkit"):
        logging.getLogger(package).setLevel(logging.INFO)
