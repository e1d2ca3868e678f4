"""One model's replies on disk. With a file for each, processes share them without a lock, even over NFS."""

import json
from dataclasses import asdict
from pathlib import Path

from closeread.llm.exchange import Reply
from runkit.errors import writing
from runkit.files.atomic import write_whole

FORMAT = 1


class Store:
    def __init__(self, root: Path, identity: str) -> None:
        self.folder = root / f"v{FORMAT}" / identity

    def get(self, key: str) -> Reply | None:
        try:
            return Reply(**json.loads((self.folder / f"{key}.json").read_bytes()) | {"cached": True})
        except (OSError, ValueError, TypeError):  # absent, or damaged
            return None

    def put(self, key: str, reply: Reply) -> None:
        with writing(self.folder, "llm.cache can name another folder"):
            self.folder.mkdir(parents=True, exist_ok=True)
            write_whole(self.folder / f"{key}.json", json.dumps(asdict(reply), ensure_ascii=False))
