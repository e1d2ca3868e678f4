"""Pretrained models load in evaluation mode, where dropout and activation checkpointing are off."""

from transformers import AutoModelForCausalLM

from hrtune.module import ChatModule
from rpgcm.encoders import Encoder
from rpgcm.evergreen.module import EvergreenModule
from rpgcm.evergreen.network import Design, Evergreen
from rpgcm.tasks.module import TaskModule
from rpgcm.tasks.network import Card, TaskNetwork
from runkit.train.module import Optimization


def test_every_module_that_is_fine_tuned_starts_in_training_mode(small_bert, small_qwen):
    encoder, rates, scoring = Encoder(small_bert), Optimization(1), {"expected": 1, "heldout": None}
    classifier = TaskNetwork(encoder, Card("task", "classes", ["x", "y"], 32))
    evergreen = Evergreen(encoder, encoder, Design(length=48, channels=10, heads=2))
    for module in (
        TaskModule(classifier, rates, metrics=["accuracy"], **scoring),
        EvergreenModule(evergreen, rates, encoder_lr=1, **scoring),
        ChatModule(AutoModelForCausalLM.from_pretrained(small_qwen()), rates),
    ):
        assert all(part.training for part in module.modules()), type(module)
