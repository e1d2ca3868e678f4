"""Folders of git repositories, for data that comes as too many files to pin one by one."""

import logging
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from runkit.errors import UserError
from runkit.files.assets import OFFLINE_HINT
from runkit.files.cache import cached, fingerprint

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GitFolder:
    """One folder of a repository. The full commit id is both its version and its checksum."""

    url: str
    commit: str
    folder: str

    def fetch(self) -> Path:
        """The folder, fetched on first use without history or the repository's other folders."""
        name = f"{Path(self.url).stem}-{fingerprint(self.commit, self.folder)[:8]}"
        return cached(f"assets/{name}", self._check_out) / self.folder

    def _check_out(self, target: Path) -> None:
        if shutil.which("git") is None:
            raise UserError(f"{self.url}: git is needed to fetch it: install git, or name a local copy")
        log.info("Fetching %s from %s", self.folder, self.url)
        self._git(target, "init")
        self._git(target, "remote", "add", "--", "origin", self.url)
        self._git(target, "sparse-checkout", "set", "--cone", "--", self.folder)
        self._git(target, "fetch", "--depth=1", "--filter=blob:none", "--", "origin", self.commit)
        self._git(target, "-c", "core.autocrlf=false", "checkout", "FETCH_HEAD")
        shutil.rmtree(target / ".git")
        if not (target / self.folder).is_dir():
            raise UserError(f"{self.url}: commit {self.commit} has no folder {self.folder}")

    def _git(self, target: Path, *arguments: str) -> None:
        # Inside a git hook, these would point the commands at the user's own repository.
        inherited = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
        env = {key: value for key, value in os.environ.items() if key not in inherited}
        env["GIT_TERMINAL_PROMPT"] = "0"
        result = subprocess.run(["git", *arguments], cwd=target, env=env, capture_output=True, text=True)
        if result.returncode:
            lines = result.stderr.splitlines() or ["git failed"]
            cause = next((line for line in lines if line.startswith("fatal:")), lines[0])
            raise UserError(f"{self.url}: could not be fetched ({cause}). {OFFLINE_HINT}")
