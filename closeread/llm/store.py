"""One model's replies on disk. With a file for each, processes share them without a lock, even over NFS."""

import json
from dataclasses import asdict
from pathlib import Path
from uuid import uuid4

from closeread.llm.exchange import Reply
from runkit.errors import writing

FORMAT = 1


class Store:
    def __init__(self, root: Path, identity: str) -> None:
        self.folder = root / f"v{FORMAT}" / identity

    def get(self, key: str) -> Reply | None:
        try:
            return Reply(**json.loads((self.folder / f"{key}.json").read_bytes()) | {"cached": True})
        except (OSError, ValueError, TypeError):  # absent, or emptied by a node's crash
            return None

    def put(self, key: str, reply: Reply) -> None:
        partial = self.folder / f"{uuid4().hex}.partial"
        with writing(self.folder, "llm.cache can name another folder"):
            self.folder.mkdir(parents=True, exist_ok=True)
            partial.write_text(json.dumps(asdict(reply), ensure_ascii=False), encoding="utf-8")
            partial.replace(self.folder / f"{key}.json")
