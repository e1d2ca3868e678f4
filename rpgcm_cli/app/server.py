"""Gradio's server, kept to this machine and to one scratch folder."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import getproxies

import gradio as gr
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rpgcm_cli.app import answer, chat, evidence, paper, read, review, sentence
from rpgcm_cli.app.question_sets import QuestionSets
from rpgcm_cli.app.resources import Resources
from rpgcm_cli.app.resumable import Resumable
from rpgcm_cli.app.widgets import template
from rpgcm_cli.schemas.app import AppConfig
from runkit.errors import UserError

log = logging.getLogger(__name__)

_PAGES = {"read": read, "sentence": sentence, "evidence": evidence, "chat": chat}
_PAGES |= {"paper": paper, "review": review, "answer": answer}
_LOOPBACK = ["127.0.0.1", "localhost"]
_OWN_HOST_ONLY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'"  # Gradio needs the last two
_THEME = gr.themes.Default(
    primary_hue="blue", neutral_hue="stone", font=["system-ui", "sans-serif"], font_mono=["monospace"]
).set(body_text_color_subdued="*neutral_500", button_primary_background_fill="*primary_600")
_HOME = template("""
<h1>Classical Chinese, close up</h1>
<div class="doors">{% for name, purpose in pages %}
  <a class="card" href="{{ name }}"><h3>{{ name | capitalize }}</h3>{{ purpose }}</a>
{% endfor %}</div>
""")


@contextmanager
def serving(config: AppConfig, sets: QuestionSets) -> Iterator[str]:
    """Yields the address. Gradio reads its folder from the environment, so a process serves one app."""
    try:
        config.run_dir.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix="served-", dir=config.run_dir.resolve())
    except OSError as error:
        raise UserError(f"{config.run_dir}: cannot be used as run_dir ({error.strerror})") from error
    with scratch as served:
        os.environ.update(GRADIO_TEMP_DIR=served, GRADIO_ALLOWED_PATHS="", GRADIO_ANALYTICS_ENABLED="False")
        os.environ["GRADIO_ANALYTICS_CACHE_FREQUENCY"] = str(2**62)  # or pandas tabulates every click
        # Gradio calls itself as it starts, and a cluster's proxy cannot reach it.
        os.environ["no_proxy"] = ",".join(filter(None, [getproxies().get("no"), config.host, *_LOOPBACK]))
        blocks = _blocks(Resources(config, sets, Path(served)))
        url = _launch(blocks, config)
        try:
            yield url
        finally:
            blocks.close(verbose=False)


def _blocks(resources: Resources) -> gr.Blocks:
    pages = {name: page for name, page in _PAGES.items() if name in resources.config.pages}
    with gr.Blocks(title="RPGCM", analytics_enabled=False) as blocks:
        gr.HTML(_HOME(pages=[(name, page.PURPOSE) for name, page in pages.items()]))
    for name, page in pages.items():
        with blocks.route(name.capitalize(), name):
            gr.HTML(f"<h1>{name.capitalize()}</h1><p class='quiet'>{page.PURPOSE}</p>")
            page.build(resources)
    return blocks


def _launch(blocks: gr.Blocks, config: AppConfig) -> str:
    middleware = [Middleware(_NoOtherHost)]
    if config.host in _LOOPBACK:  # or any web site could point a name of its own at this address
        middleware.append(Middleware(TrustedHostMiddleware, allowed_hosts=_LOOPBACK))
    else:
        log.warning("There is no login: whoever reaches %s:%d can use every page", config.host, config.port)
    middleware.append(Middleware(Resumable))
    try:
        return blocks.launch(
            server_name=config.host,
            server_port=config.port,
            max_file_size=config.upload_mb * 2**20,
            app_kwargs={"middleware": middleware},
            theme=_THEME,
            css_paths=Path(__file__).with_name("style.css"),
            head=f"<script>{Path(__file__).with_name('page.js').read_text(encoding='utf-8')}</script>",
            footer_links=[],
            prevent_thread_lock=True,
            quiet=True,
            # Each of these is otherwise on, or left to an environment variable.
            share=False,
            ssr_mode=False,
            mcp_server=False,
            run_history=False,
            enable_monitoring=False,
        )[1]
    except OSError as error:
        raise UserError(f"cannot listen on {config.host}:{config.port}: set another port, or host") from error


class _NoOtherHost:
    """Tells browsers to load nothing from elsewhere, and closes the route by which Gradio relays a URL."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("Content-Security-Policy", _OWN_HOST_ONLY)
            await send(message)

        relayed = "://" in scope.get("path", "")
        app = PlainTextResponse("Other hosts' files are not served.", 403) if relayed else self.app
        await app(scope, receive, send_with_policy)
