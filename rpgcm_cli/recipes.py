"""Which kind of run a config asks for, and which of its keys that run takes."""

from pkgutil import resolve_name
from typing import Any

from rpgcm_cli.schemas.common import validate
from runkit.errors import UserError

# Each recipe's schema, and the function that runs it. By name, since importing a run imports torch.
_RECIPES = {
    "app": ("schemas.app:AppConfig", "app:app"),
    "pretrain": ("schemas.pretrain:TrainConfig", "training.pretrain:pretrain"),
    "finetune": ("schemas.tasks:FinetuneConfig", "training.finetune:finetune"),
    "evergreen": ("schemas.evergreen:EvergreenConfig", "training.evergreen:evergreen"),
    "hrtune": ("schemas.hrtune:HrtuneConfig", "training.hrtune:hrtune"),
    "evaluate": ("schemas.tasks:EvaluateConfig", "scoring.evaluate:evaluate"),
    "ask": ("schemas.llm:AskConfig", "scoring.ask:ask"),
    "fewshot": ("schemas.fewshot:FewshotConfig", "scoring.fewshot:fewshot"),
    "kristeva": ("schemas.kristeva:KristevaConfig", "scoring.kristeva:kristeva"),
    "build_crisis": ("schemas.crisis:BuildCrisisConfig", "builders.crisis:build_crisis"),
    "build_hrbench": ("schemas.hrbench:BuildHrbenchConfig", "builders.hrbench:build_hrbench"),
    "build_kristeva": ("schemas.kristeva:BuildKristevaConfig", "builders.kristeva:build_kristeva"),
}
LLM_HEADS = {"letters": "ask", "translation": "fewshot", "json": "kristeva"}  # and their recipes
_GREEDY = {"temperature": 0.0, "top_p": 1.0}
_RPGCM_PAPER = {"temperature": 0.3, "top_p": 0.9}
_OPTIONAL = ("solver", "shots", "seeds")  # null unless the user has set them


def check_recipe(values: dict[str, Any]) -> Any:
    if values["recipe"] == "evaluate" and "llm" in values:
        values = _evaluation(values)
    elif "llm" in values:
        values = values | {"llm": _sampling(values["llm"], _GREEDY)}
    return validate(_schema(values["recipe"]), values)


def run_recipe(config: Any) -> Any:
    if getattr(config, "llm", None) and not config.dry_run:
        from rpgcm_cli.llms import link_earlier_replies

        link_earlier_replies(config.llm, config.run_dir)
    _, run = _RECIPES[config.recipe]
    return resolve_name(f"rpgcm_cli.{run}")(config)


def _schema(recipe: str) -> Any:
    if recipe not in _RECIPES:
        raise UserError(f"recipe={recipe}: no such kind of run: start from one of the package's experiments")
    schema, _ = _RECIPES[recipe]
    return resolve_name(f"rpgcm_cli.{schema}")


def _evaluation(values: dict[str, Any]) -> dict[str, Any]:
    """evaluate.py has the keys of every way to score a model. The task and the kind of model choose one."""
    task, llm, encoder = values["task"], values["llm"], values["model"]["name"]
    is_llm = llm["base_url"] or llm["batch"] or llm["model"] != encoder
    if llm["model"] is None:
        raise UserError("set model.name or llm.model (--help lists every key)")
    if task.get("head") in LLM_HEADS:
        recipe = LLM_HEADS[task["head"]]
    elif values["solver"] and task.get("reader") == "questions":
        recipe, values = "ask", values | {"task": _as_exam(task)}
    else:
        recipe = "fewshot" if is_llm else "evaluate"
    if encoder and llm["model"] != encoder:
        raise UserError("model.name and llm.model name two models: score them one by one, with against=")
    fields = _schema(recipe).model_fields
    if unused := [key for key in _OPTIONAL if values[key] is not None and key not in fields]:
        kind = "an encoder" if recipe == "evaluate" else "an LLM"
        hint = ": to sample an LLM again, set llm.temperature and seed" if unused[0] == "seeds" else ""
        raise UserError(f"{unused[0]} has no use for {kind} on task={task['name']}{hint}")
    values = values | {
        "recipe": recipe,
        "llm": _sampling(llm, _RPGCM_PAPER if recipe == "fewshot" else _GREEDY),
    }
    if recipe == "evaluate":
        return {key: value for key, value in values.items() if key not in ("llm", "solver", "shots")}
    taken = fields["data"].annotation.model_fields
    if unused := [key for key in ("test", "cut", "max_train") if values["data"][key] and key not in taken]:
        raise UserError(f"data.{unused[0]} has no use here: data.path names the questions to score")
    values["data"] = {key: values["data"].get(key) for key in taken}
    return {key: values[key] for key in fields}


def _as_exam(task: dict[str, Any]) -> dict[str, Any]:
    """An encoder's multiple-choice task, for a solver."""
    files = task["test"] if isinstance(task["test"], list) else [task["test"]]
    exam = {"head": "letters", "multiple": False, "files": files, "test_year": None, "by": ["answer"]}
    return (
        exam
        | {"paper_subsets": {}}
        | {key: task[key] for key in ("name", "reader", "folder", "source", "paper")}
    )


def _sampling(llm: dict[str, Any], defaults: dict[str, float]) -> dict[str, Any]:
    return llm | {key: value for key, value in defaults.items() if llm[key] is None}
