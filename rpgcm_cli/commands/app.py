"""rpgcm-app: serve the web pages."""

from typing import Any

from rpgcm_cli.config import resolve
from rpgcm_cli.console import one_line_errors
from rpgcm_cli.jobs import hydra_main, run
from rpgcm_cli.recipes import check_recipe


def main() -> None:
    configs: list[Any] = []
    hydra_main("app", lambda raw, own: configs.append(check_recipe(resolve(raw))))
    for config in configs:  # once Hydra has finished, since a page composes a builder's config
        with one_line_errors():
            run(config)
