"""Models that someone else made. Each payload would only create the file `marker`."""

import json
import pickle
import shutil
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
from huggingface_hub.errors import GatedRepoError
from payloads import Touch
from transformers import AutoModel, AutoModelForCausalLM
from transformers.integrations import hub_kernels

from closeread.chat import ChatFormat
from rpgcm.inference import load_export
from rpgcm.model.backbone import Backbone
from runkit.errors import UserError
from runkit.files.loading import ModelSource


@pytest.fixture
def marker(tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda _: "y")  # a user who would agree to anything
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    yield tmp_path / "marker"
    assert not (tmp_path / "marker").exists()


@pytest.fixture
def folder(small_bert, tmp_path, marker):
    folder = shutil.copytree(small_bert, tmp_path / "model")
    (folder / "theirs.py").write_text(f"open({str(marker)!r}, 'w').close()\n")
    return folder


def change(file, **fields):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | fields))


@pytest.mark.parametrize(("kind", "auto_class"), [("theirs", "AutoConfig"), ("vit", "AutoModelForCausalLM")])
def test_a_model_that_needs_its_own_code_is_refused_without_a_prompt(folder, kind, auto_class):
    change(folder / "config.json", model_type=kind, auto_map={auto_class: "theirs.Theirs"})
    with pytest.raises(UserError, match=r"^model\.name=.*custom code[^\n]*$"):
        ModelSource(folder).read_model(AutoModelForCausalLM)


@pytest.mark.parametrize("load", [Backbone, load_export])
def test_a_backbone_and_an_export_are_guarded_alike(folder, load):
    change(folder / "config.json", model_type="theirs", auto_map={"AutoConfig": "theirs.Theirs"})
    with pytest.raises(UserError, match="custom code"):
        load(folder)


def test_a_tokenizer_that_needs_its_own_code_is_refused_without_a_prompt(folder):
    change(folder / "config.json", model_type="vit")
    own = {"tokenizer_class": "Theirs", "auto_map": {"AutoTokenizer": ["theirs.Theirs", None]}}
    change(folder / "tokenizer_config.json", **own)
    with pytest.raises(UserError, match="custom code"):
        ModelSource(folder).tokenizer("学")


def test_the_code_and_the_kernels_that_a_known_model_names_are_left_alone(folder, marker, monkeypatch):
    monkeypatch.setattr(hub_kernels, "get_kernel", lambda *_, **__: marker.touch())
    own = {"auto_map": {"AutoModel": "theirs.Model"}, "attn_implementation": "someone/kernel"}
    change(folder / "config.json", **own)
    model, _ = ModelSource(folder).read_model(AutoModel)
    assert (type(model).__name__, model.config._attn_implementation) == ("BertModel", "sdpa")
    assert not model.use_kernels


def test_a_pickle_gives_tensors_and_nothing_else(folder, marker):
    weights = ModelSource(folder).read_model(AutoModel)[0].state_dict()
    (folder / "model.safetensors").unlink()
    torch.save(weights, folder / "pytorch_model.bin")
    assert not ModelSource(folder).read_model(AutoModel)[1]["missing_keys"]
    torch.save(weights | {"more": Touch(marker)}, folder / "pytorch_model.bin")
    with pytest.raises(UserError, match="something other than tensors"):
        ModelSource(folder).read_model(AutoModel)


def test_the_payload_works_where_it_is_unpickled(tmp_path):
    pickle.loads(pickle.dumps(Touch(tmp_path / "control")))
    assert (tmp_path / "control").exists()


def test_an_adapter_is_not_handed_to_peft(folder):
    (folder / "adapter_config.json").write_text('{"peft_type": "LORA", "target_modules": ["query"]}')
    with pytest.raises(UserError, match="merge the adapter"):
        ModelSource(folder).read_model(AutoModel)


def test_a_chat_template_stays_in_its_sandbox(folder, marker):
    opening = f"cycler.__init__.__globals__.__builtins__.open({str(marker)!r}, 'w')"
    (folder / "chat_template.jinja").write_text("{{ " + opening + " }}")
    with pytest.raises(UserError, match="unsafe"):
        ChatFormat(ModelSource(folder).tokenizer)


def test_offline_a_model_that_was_never_downloaded_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(UserError, match=r"^llm\.model=some/model: .*`hf download some/model`"):
        ModelSource("some/model", "llm.model")


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_gated_model_says_to_log_in(small_bert, wrapped):
    gated = GatedRepoError("403", response=SimpleNamespace(headers={}, request=None))
    with pytest.raises(UserError, match="hf auth login"), ModelSource(small_bert).reading():
        if wrapped:
            raise OSError("as transformers passes it on") from gated
        raise gated
