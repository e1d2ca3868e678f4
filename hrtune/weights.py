"""A pretrained model's files: read a slice at a time into shards, and written again a file at a time."""

import json
import shutil
import zlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from transformers import GenerationConfig

from hrtune.network import Lora, build_network
from runkit.distributed.shards import Shard
from runkit.errors import first_line
from runkit.files.cache import fingerprint
from runkit.files.loading import ModelSource
from runkit.train.checkpoints import Checkpoint

_INDEX = "model.safetensors.index.json"


class Pretrained(ModelSource):
    @cached_property
    def folder(self) -> Path:
        if Path(self.name).is_dir():
            return Path(self.name)
        with self.reading():
            patterns = ["model*.safetensors", _INDEX, "*config.json"]
            return Path(snapshot_download(self.name, allow_patterns=patterns))

    @cached_property
    def files(self) -> dict[str, Path]:
        """The file of each tensor."""
        try:
            names = ["model.safetensors"]
            if not (self.folder / names[0]).exists() and (self.folder / _INDEX).exists():
                names = sorted(set(json.loads((self.folder / _INDEX).read_bytes())["weight_map"].values()))
            paths = [self.folder / Path(name).name for name in names]
            return {key: path for path in paths for key in safe_open(path, "pt").keys()}  # noqa: SIM118
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise self.error(f"needs whole safetensors files ({first_line(error)})") from error

    @cached_property
    def signature(self) -> str:
        """Of a little of each tensor: enough to tell a model from one that was tuned or replaced in place.

        Every rank works this out, and reading the whole of a 7B model would hold each of them up. Runs
        store it and resume only if it matches, so it cannot give way to `ModelSource.signature`.
        """
        sums = []
        for name, path in sorted(self.files.items()):
            sums.append(zlib.crc32(safe_open(path, "pt").get_slice(name)[:1].float().numpy().tobytes()))
        return fingerprint(sums)

    def check(self, network: Any) -> None:
        for name, weight in network.named_parameters():
            if ".lora_" not in name:
                path = self.files.get(key := _plain(name))
                if path is None or safe_open(path, "pt").get_slice(key).get_shape() != list(weight.shape):
                    raise self.error(f"has no {key} of shape {tuple(weight.shape)}")

    @torch.no_grad()
    def fill(self, shards: Mapping[str, Shard], seed: int) -> None:
        """A run's starting weights, by their names in the network. Only a shard's own rows are read."""
        for name, shard in shards.items():
            width = torch.Size(shard.shape[1:]).numel()
            first, stop = shard.start // width, -(-(shard.start + len(shard.values)) // width)
            if ".lora_B" in name or not len(shard.values):
                shard.values.zero_()
                continue
            if ".lora_A" in name:  # as peft starts it, but alike on every rank
                generator = torch.Generator().manual_seed(zlib.crc32(f"{seed} {name}".encode()))
                rows = torch.empty(shard.shape).uniform_(-(width**-0.5), width**-0.5, generator=generator)[
                    first:stop
                ]
            else:
                rows = safe_open(self.files[_plain(name)], "pt").get_slice(_plain(name))[first:stop]
            shard.values.copy_(rows.flatten()[shard.start - first * width :][: len(shard.values)])

    def export(self, checkpoint: Checkpoint, lora: Lora | None, end_of_turn: int, folder: Path) -> None:
        """The tuned model, in the files and number format of the original, with any adapters merged in."""
        network = build_network(self.config, lora)
        weights = dict(network.named_parameters(remove_duplicate=False))
        # A tied weight has two names, and is saved under the first.
        saved_as = {id(weight): name for name, weight in network.named_parameters()}

        def trained(name: str) -> torch.Tensor:
            tensor = torch.empty(weights[name].shape)
            checkpoint.fill({saved_as[id(weights[name])]: Shard.of(tensor)}, prefix="network.")
            return tensor

        for path in sorted(set(self.files.values())):
            tensors = {}
            with safe_open(path, "pt") as file:
                for name in file.keys():  # noqa: SIM118
                    tensor, layer = file.get_tensor(name), name.removesuffix(".weight")
                    if name in weights and weights[name].requires_grad:
                        tensor = trained(name).to(tensor.dtype)
                    elif lora and f"{layer}.lora_A.default.weight" in weights:
                        down, up = (trained(f"{layer}.lora_{part}.default.weight") for part in "AB")
                        tensor = tensor.float().addmm(up, down, alpha=lora.alpha / lora.rank).to(tensor.dtype)
                    tensors[name] = tensor
            save_file(tensors, folder / path.name, {"format": "pt"})
            (folder / path.name).chmod(folder.stat().st_mode & 0o666)
        shutil.copyfile(self.folder / "config.json", folder / "config.json")
        if not (folder / "model.safetensors").exists():
            shutil.copyfile(self.folder / _INDEX, folder / _INDEX)
        self.tokenizer.save_pretrained(folder)
        # save_pretrained would refuse settings that many models have, such as top_p without do_sample.
        self._stopping_at(end_of_turn).to_json_file(folder / "generation_config.json")

    def _stopping_at(self, end_of_turn: int) -> GenerationConfig:
        """A base model stops on another token than the one that it has now been taught to write."""
        if (self.folder / "generation_config.json").exists():
            settings = GenerationConfig.from_pretrained(self.folder)
        else:
            settings = GenerationConfig.from_model_config(self.config)
        own = settings.eos_token_id
        settings.eos_token_id = list(
            dict.fromkeys([end_of_turn, *([own] if isinstance(own, int) else own or [])])
        )
        return settings


def _plain(name: str) -> str:
    return name.replace(".base_layer", "")
