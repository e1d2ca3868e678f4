"""The pretrained weights that the glyphs' ResNet starts from."""

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torchvision.models import resnet18

from runkit.errors import UserError, first_line


def resnet_weights(name: str) -> dict[str, Tensor]:
    """A ResNet18's weights, from a hub id or a safetensors file."""
    try:
        file = name if name.endswith(".safetensors") else hf_hub_download(name, "model.safetensors")
        state = load_file(file)
        resnet18().load_state_dict(state)
        return state
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise UserError(
            f"model.resnet={name}: could not be loaded ({first_line(error)}). "
            "Name a .safetensors file of ResNet18 weights, or null for random ones."
        ) from error
