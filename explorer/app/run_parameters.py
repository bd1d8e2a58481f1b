"""Parses URL query parameters into a run specification, for pages, pins and lessons."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from explorer.config import MODELS, SETTINGS, TASKS, InputError, RunSpec
from explorer.config.run_spec import SEED, get_entry
from explorer.data.dataset import Dataset

OPTION_PREFIX = "show_"  # marks a page's display options, which do not affect the run
_NON_SETTING_NAMES = ("data", "model", "task", "seed", "epoch", "node", "pick", "lesson")


@dataclass(frozen=True)
class RunParameters:
    """The validated parameters of a run. A `model` or `task` of None selects the dataset's default."""

    model: str | None
    task: str | None
    seed: int
    settings: Mapping[str, Any]

    def create_spec(self, dataset: Dataset) -> RunSpec:
        """Settings that do not apply are ignored, because a URL keeps them when the model changes."""
        return dataset.create_spec(self.model, self.task, self.seed, strict=False, **self.settings)


def is_known_parameter(name: str) -> bool:
    return name in _NON_SETTING_NAMES or name in SETTINGS or name.startswith(OPTION_PREFIX)


def is_run_parameter(name: str) -> bool:
    """Return whether the parameter `name` changes the run on a given dataset."""
    return name in ("model", "task", "seed") or name in SETTINGS


def parse_run_parameters(
    parameters: Mapping[str, str], on_error: Callable[[str, str], None] | None = None
) -> RunParameters:
    """Validate the model, task, seed and settings in `parameters`.

    An unknown name or an invalid value raises InputError. If `on_error` is given, it is called with the
    parameter's name and the error message instead, and the parameter is skipped.
    """
    values = {}
    for name, text in list(parameters.items()):  # `on_error` may remove a parameter.
        if is_run_parameter(name) or not is_known_parameter(name):
            try:
                values[name] = _parse_value(name, text)
            except InputError as error:
                if on_error is None:
                    raise
                on_error(name, str(error))
    model, task, seed = values.pop("model", None), values.pop("task", None), values.pop("seed", 0)
    return RunParameters(model, task, seed, settings=values)


def _parse_value(name: str, text: str) -> Any:
    match name:
        case "model":
            get_entry(text, MODELS, "model")
        case "task":
            get_entry(text, TASKS, "task")
        case "seed":
            return SEED.parse(text)
        case _:
            return get_entry(name, SETTINGS, "setting").parse(text)
    return text
