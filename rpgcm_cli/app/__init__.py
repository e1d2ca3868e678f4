"""The web pages of `rpgcm-app`, a module each. docs/app.md is their manual."""

import logging
import signal
import threading
from contextlib import suppress

from rpgcm_cli.app.question_sets import QuestionSets
from rpgcm_cli.schemas.app import AppConfig
from runkit.errors import import_extra

log = logging.getLogger(__name__)


def app(config: AppConfig) -> None:
    """Serve until Ctrl-C."""
    sets = QuestionSets(config.data.path, config.run_dir, config.encoding)
    import_extra("gradio", "app")
    if config.dry_run:
        return log.info("Would serve %s at %s:%d", ", ".join(config.pages), config.host, config.port)
    from rpgcm_cli.app.server import serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving(config, sets) as url:
        log.info("Open %s (Ctrl-C stops)", url)
        threading.Event().wait()
