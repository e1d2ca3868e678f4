"""The web pages of `rpgcm-app`, a module each. docs/app.md is their manual."""

import logging
import signal
import threading
from contextlib import suppress

from runkit.errors import import_extra
from workbench.app.shelf import Shelf
from workbench.schemas.app import AppConfig

log = logging.getLogger(__name__)


def app(config: AppConfig) -> None:
    """Serve until Ctrl-C."""
    shelf = Shelf(config.data.path, config.run_dir)
    import_extra("gradio", "app")
    if config.dry_run:
        return log.info("Would serve %s at %s:%d", ", ".join(config.pages), config.host, config.port)
    from workbench.app.server import serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving(config, shelf) as url:
        log.info("Open %s (Ctrl-C stops)", url)
        threading.Event().wait()
