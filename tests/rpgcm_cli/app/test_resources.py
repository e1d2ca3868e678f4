import weakref

from rpgcm_cli.app.resources import Resources
from rpgcm_cli.config import load_config


def test_a_local_model_is_loaded_once_and_makes_room_for_a_builder(small_qwen, tmp_path):
    config = load_config([f"llm.model={small_qwen()}", "llm.accelerator=cpu", "llm.max_tokens=1"], "app")
    resources = Resources(config, None, tmp_path)
    for calls in (1, 2):
        with resources.asker() as asker:
            assert not asker.ask(["问"])[0].cached and asker.client.calls == calls
    held = weakref.ref(asker.client)
    del asker
    with resources.room_for_another_llm():
        assert held() is None
