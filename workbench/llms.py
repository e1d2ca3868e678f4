"""The `llm` keys as a model to ask."""

from closeread.llm import Asker, Client
from runkit.errors import UserError
from runkit.siblings import has_siblings
from workbench.schemas.llm import Llm

_SAMPLING = {"max_tokens", "temperature", "top_p"}


def open_llm(llm: Llm, seed: int) -> Asker:
    if has_siblings():
        raise UserError(
            "an LLM is asked by one process: start one task, and serve the model for more devices"
        )
    if llm.base_url is None:
        from rpgcm.encoders import quiet_transformers

        quiet_transformers()
    client = Client(**llm.model_dump(exclude=_SAMPLING))
    # A greedy reply does not depend on the seed, so another one finds it in the cache.
    return Asker(client, seed=seed if llm.temperature else 0, **llm.model_dump(include=_SAMPLING))
