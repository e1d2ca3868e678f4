"""What the pages that take a file share: the choice of its encoding, and errors in its owner's terms."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runkit.errors import UserError

ENCODINGS = {"utf-8": "UTF-8", "gb18030": "GBK or GB18030", "big5": "Big5", "utf-16": "UTF-16"}


@contextmanager
def by_its_name(upload: Path) -> Iterator[None]:
    """Errors name the file as its owner knows it, and the page's menu in place of a command's key."""
    try:
        yield
    except UserError as error:
        message = str(error).replace(str(upload), upload.name)
        advice = "choose its encoding on this page: Excel on Chinese Windows saves GBK"
        raise UserError(re.sub("name its encoding.*", advice, message)) from error
