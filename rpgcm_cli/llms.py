"""The `llm` keys as a model to ask."""

import logging
from contextlib import suppress
from pathlib import Path

import yaml

from closeread.llm import Asker, Client
from closeread.llm.client import shared_cache
from rpgcm_cli.schemas.llm import Llm
from runkit.distributed.siblings import has_siblings
from runkit.errors import UserError

log = logging.getLogger(__name__)

REPLIES = "replies"
_SAMPLING = {"max_tokens", "reasoning_tokens", "temperature", "top_p"}


def open_llm(llm: Llm, seed: int, run_dir: Path | None = None, keep_replies: bool = True) -> Asker:
    """A server may get other weights under the same name, so its replies belong to one `run_dir`.

    Without one they are not kept. `llm.cache` names a folder for runs to share.
    """
    if has_siblings():
        raise UserError(
            "an LLM is asked by one process: start one task, and serve the model for more devices"
        )
    settings = llm.model_dump(exclude=_SAMPLING)
    if not keep_replies:
        settings["cache"] = False
    elif llm.base_url is not None and llm.cache is None:
        settings["cache"] = run_dir / REPLIES if run_dir else False
    if llm.base_url is None and llm.batch is None:
        from rpgcm.encoders import quiet_transformers

        quiet_transformers()
    client = Client(**settings)
    # A greedy reply does not depend on the seed, so another one finds it in the cache.
    return Asker(client, seed=seed if llm.temperature else 0, **llm.model_dump(include=_SAMPLING))


def log_usage(llm: Asker) -> None:
    log.info(
        "%(llm/requests)d requests, of %(llm/prompt_tokens)d prompt and %(llm/completion_tokens)d completion "
        "tokens. %(llm/cached)d replies were cached, and %(llm/calls)d are new.",
        llm.usage,
    )


def link_earlier_replies(llm: Llm, run_dir: Path) -> None:
    """Release 0.1.0 kept a server's replies in the shared cache, where its runs still find them.

    Call it before the run records its config anew. That release's configs have no `llm.batch`.
    """
    if llm.base_url and not llm.cache and shared_cache().is_dir():
        with suppress(OSError, yaml.YAMLError, TypeError, KeyError):  # the run itself reports a bad folder
            recorded = yaml.safe_load((run_dir / "config.yaml").read_bytes())["llm"]
            if "batch" not in recorded and not recorded["cache"]:
                (run_dir / REPLIES).symlink_to(shared_cache().resolve())
