"""The one way to open a transformers folder or hub id. It may be anyone's, so it chooses no code to run."""

import os
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError
from transformers import AutoConfig, AutoTokenizer
from transformers.utils import find_adapter_config_file

from runkit.errors import UserError, first_line, full_disk
from runkit.files.cache import file_digest, fingerprint

WEIGHT_SUFFIXES = (".safetensors", ".bin")

# `from_pretrained` patches transformers' classes and then restores them. Two threads that do so at once can
# leave weight tying off for the rest of the process, and every later model with a tied head is then wrong.
_LOADING = threading.RLock()


class ModelSource:
    """Only its config is read until more is asked for. `key` is the setting that names it, for errors."""

    def __init__(self, name: str | Path, key: str = "model.name") -> None:
        folder = Path(name).expanduser()
        self.name, self.key = str(folder if folder.is_dir() else name), key
        if (folder / "config.yaml").exists() and not (folder / "config.json").exists():
            raise self.error(f"a run's folder; its model is {folder / 'model'}, once it has ended")
        with self.reading():
            self.config = AutoConfig.from_pretrained(self.name, trust_remote_code=False)

    @cached_property
    def tokenizer(self) -> Any:
        with self.reading():
            tokenizer = AutoTokenizer.from_pretrained(self.name, trust_remote_code=False)
        self._check_tokenizer(tokenizer)
        return tokenizer

    @cached_property
    def signature(self) -> str:
        """A hub model's name, or what a folder's weights hold: training on may rewrite them in place."""
        digests = self.digests(WEIGHT_SUFFIXES)
        return fingerprint(list(digests.values())) if digests else self.name

    def digests(self, suffixes: Collection[str]) -> dict[str, str]:
        """By file name. Runs and caches store what is made of these, so the method cannot change."""
        return {path.name: file_digest(path) for path in self.paths(suffixes)}

    def paths(self, suffixes: Collection[str]) -> list[Path]:
        """A folder's files of these kinds. A hub model has none."""
        return sorted(
            path for path in Path(self.name).glob("*") if path.suffix in suffixes and path.is_file()
        )

    def read_model(self, model_class: Any, **settings: Any) -> tuple[Any, dict[str, Any]]:
        """The model, and transformers' report of the weights that it could not fill."""
        # Or each load of a hub model with only .bin weights would ask the hub to open a pull request on it.
        os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
        with self.reading():
            # transformers would hand it to peft unasked, and then report on the adapter's weights alone.
            if find_adapter_config_file(self.name):
                raise self.error("has an adapter_config.json: merge the adapter into its model first")
            return model_class.from_pretrained(
                self.name,
                trust_remote_code=False,
                weights_only=True,
                # Kernels are code from the hub, and a config.json can name them.
                use_kernels=False,
                attn_implementation=None,
                experts_implementation=None,
                output_loading_info=True,
                **settings,
            )

    def error(self, cause: str) -> UserError:
        return UserError(f"{self.key}={self.name}: {cause}")

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            with _LOADING:
                yield
        except UserError:
            raise
        except Exception as error:  # transformers, the hub's HTTP client and each file format have their own
            raise self.error(f"could not be loaded: {full_disk(error) or self._explain(error)}") from error

    def _check_tokenizer(self, tokenizer: Any) -> None:
        # Where it finds no files, even offline, transformers makes one that knows the special tokens alone.
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise self.error("has no tokenizer files, or they were never downloaded")

    def _explain(self, error: Exception) -> str:
        match error.__cause__ if type(error) is OSError else error:  # in which transformers wraps the hub's
            case GatedRepoError():
                return "it is gated: ask for access on its page, and run `hf auth login`"
            case LocalEntryNotFoundError():
                return (
                    "it is no folder, it is not in the cache, and the hub cannot be reached: "
                    f"run `hf download {self.name}` where there is a network"
                )
            case UnpicklingError():
                return "its .bin file holds something other than tensors"
        return first_line(error)
