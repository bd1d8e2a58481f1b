"""`RunSpec`: everything that determines a run's result, as one immutable value."""

import difflib
import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from explorer.config.data_settings import DATA_SETTINGS, DataSettings
from explorer.config.errors import InputError
from explorer.config.glgnn import GLGNNSettings
from explorer.config.graphnet import GraphNetSettings
from explorer.config.limits import check_run_size
from explorer.config.memory import INFERENCE_FACTORS
from explorer.config.metadata import DatasetMetadata
from explorer.config.model_settings import ModelSettings, get_pooled_defaults
from explorer.config.optional import require_pyg
from explorer.config.registry import (
    BUILTIN_MODELS,
    MODELS,
    SETTINGS,
    ModelInfo,
    get_setting_keys,
    get_supported_models,
    get_supported_tasks,
    store_model,
)
from explorer.config.setting import Setting, SettingValue, SettingValues
from explorer.config.tasks import EVALUATION_SETTINGS, TASKS, TaskInfo, TaskSettings, get_evaluation_defaults

SEED = Setting("seed", "Seed", 0, "Seeds the initial weights, the noise and the split.", 0, 2**31 - 1)


@dataclass(frozen=True)
class RunSpec(DataSettings, ModelSettings, GLGNNSettings, GraphNetSettings, TaskSettings):
    """Holds every applicable setting, with defaults filled in, so that equal runs have equal specs.

    `spec.hidden` reads a setting, and raises AttributeError if it does not apply to the run. For a setting
    that may not apply, use `spec.get(RunSpec.heads, 1)` or `spec.has(RunSpec.heads)`.
    """

    data_fingerprint: str
    task: str
    model: str
    seed: int
    settings: tuple[tuple[str, SettingValue], ...]  # (key, value) in declaration order

    @classmethod
    def create(
        cls,
        data_fingerprint: str,
        metadata: DatasetMetadata,
        model: str | None = None,
        task: str | None = None,
        seed: Any = 0,
        settings: SettingValues | None = None,
        *,
        strict: bool = True,
        is_training: bool = True,
    ) -> RunSpec:
        """Validate the arguments and fill in defaults. Raises `InputError`.

        An inapplicable setting with a non-default value is an error if `strict`, and is ignored otherwise.
        Without `is_training`, only the memory of a forward pass counts toward the limit.
        """
        model, task = _resolve_model_and_task(data_fingerprint, metadata, model, task)
        overrides = {
            key: get_entry(key, SETTINGS, "setting").parse(value) for key, value in (settings or {}).items()
        }
        if overrides.get(cls.class_weight.key) == "auto":  # resolved, so that equal runs have equal specs
            del overrides[cls.class_weight.key]
        keys = get_setting_keys(model, task)
        defaults = get_default_settings(metadata, model, task, overrides)
        values = {key: overrides.get(key, defaults[key]) for key in keys}
        values = {
            key: value for key, value in values.items() if SETTINGS[key].is_applicable(metadata, values)
        }
        for key, value in overrides.items():
            if strict and key not in values and value != defaults[key]:
                if key in keys:
                    raise InputError(f"{key} needs {SETTINGS[key].requirement}.")
                raise InputError(f"{key} is not a setting of {MODELS[model].label} on the {task} task.")
        if MODELS[model].pretrained_on:
            values = dict(MODELS[model].get_defaults(metadata, {}))
        spec = cls(data_fingerprint, task, model, SEED.parse(seed), tuple(values.items()))
        check_run_size(metadata, spec, MODELS[model].memory_factors if is_training else INFERENCE_FACTORS)
        return spec

    @cached_property
    def values(self) -> dict[str, Any]:
        return dict(self.settings)

    @cached_property
    def key(self) -> str:
        return compute_run_key(self.data_fingerprint, self.task, self.model, self.seed, self.values)

    @property
    def model_info(self) -> ModelInfo:
        return MODELS[self.model]

    @property
    def is_pretrained(self) -> bool:
        """Whether the model was trained elsewhere. A data spec without a model is not."""
        return self.model in MODELS and self.model_info.pretrained_on is not None

    @property
    def task_info(self) -> TaskInfo:
        return TASKS[self.task]

    @property
    def page_path(self) -> str:
        """The URL path of the page that shows this run. A task's `default_model` is shown on its own page."""
        model_page = self.model_info.page if self.model == self.task_info.default_model else None
        return model_page or self.task_info.page

    def to_data_spec(self) -> RunSpec:
        """Return the part that determines preprocessing: a cache key that runs of different models share."""
        settings = tuple((key, value) for key, value in self.settings if key in DATA_SETTINGS)
        return replace(self, model=self.model if self.is_pretrained else "", settings=settings)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the entry of a model registered at run time too, because a worker's registry lacks it."""
        model_info = None if self.model in BUILTIN_MODELS else MODELS.get(self.model)
        return _unpickle_spec, (model_info, *(getattr(self, field.name) for field in fields(self)))


def _unpickle_spec(model_info: ModelInfo | None, *field_values: Any) -> RunSpec:
    spec = RunSpec(*field_values)
    if model_info is not None:
        store_model(spec.model, model_info)
    return spec


def compute_run_key(data_fingerprint: str, task: str, model: str, seed: int, settings: SettingValues) -> str:
    """Hash the canonical JSON of a run, which depends on neither Python names nor the order of `settings`."""
    run = {"data": data_fingerprint, "task": task, "model": model, "seed": seed, "settings": dict(settings)}
    return hashlib.sha256(json.dumps(run, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:16]


def get_default_settings(
    metadata: DatasetMetadata, model: str, task: str, overrides: SettingValues
) -> dict[str, Any]:
    """Return every setting's default by key. Some defaults depend on `overrides`, such as on the preset."""
    model_info, task_info = MODELS[model], TASKS[task]
    task_defaults, setting_keys = task_info.get_defaults(metadata), get_setting_keys(model, task)
    return {
        **{key: setting.default for key, setting in SETTINGS.items()},
        RunSpec.use_graph.key: metadata.has_graph,
        **get_evaluation_defaults(metadata, overrides),
        **metadata.generator_parameters,
        **model_info.get_defaults(metadata, overrides),
        **task_defaults,
        **(get_pooled_defaults(metadata, setting_keys) if RunSpec.readout.key in setting_keys else {}),
        **(model_info.get_encoder_defaults(task_defaults) if task_info.learns_embeddings else {}),
    }


def get_changed_settings(metadata: DatasetMetadata, spec: RunSpec) -> dict[str, Any]:
    """Return the settings that differ from their defaults, which suffice to recreate `spec`."""
    defaults = get_default_settings(metadata, spec.model, spec.task, spec.values)
    return {key: value for key, value in spec.settings if value != defaults[key]}


def get_transferable_settings(metadata: DatasetMetadata, spec: RunSpec, model: str) -> dict[str, Any]:
    """Return the changed settings that a run of `model` inherits from `spec`.

    A different model inherits only the data and evaluation settings and the number of epochs.
    """
    return {
        key: value
        for key, value in get_changed_settings(metadata, spec).items()
        if model == spec.model or key in DATA_SETTINGS or key in (*EVALUATION_SETTINGS, RunSpec.epochs.key)
    }


def get_entry[T](name: str, table: Mapping[str, T], kind: str) -> T:
    """Return `table[name]`, or raise an `InputError` that suggests valid names of this `kind`."""
    if name not in table:
        transpositions = [key for key in table if sorted(key) == sorted(name)]
        matches = transpositions or difflib.get_close_matches(name, table, n=1)
        suggestion = f"Did you mean {matches[0]}?" if matches else f"Use {_format_alternatives(table)}."
        raise InputError(f"There is no {kind} called {name[:60]!r}. {suggestion}")
    return table[name]


def _resolve_model_and_task(
    data_fingerprint: str, metadata: DatasetMetadata, model: str | None, task: str | None
) -> tuple[str, str]:
    """Replace None by the default, and check that the model, the task and the data are compatible."""
    if model is not None:
        model_info = get_entry(model, MODELS, "model")
        if model_info.requires_pyg:
            require_pyg(model_info.label)
        if model_info.pretrained_on not in (None, data_fingerprint):
            raise InputError(f"{model_info.label} is a trained model, which applies only to its own data.")
    if task is None:
        # If no task applies, the first one's requirement becomes the error message.
        task = [*get_supported_tasks(metadata, model), *get_supported_tasks(metadata), *TASKS][0]
    if not get_entry(task, TASKS, "task").is_applicable(metadata):
        raise InputError(f"The {task} task needs data with {TASKS[task].requirement}.")
    models = get_supported_models(task, data_fingerprint)
    if model is not None and model not in models:
        alternatives = _format_alternatives(models)
        raise InputError(f"{MODELS[model].label} cannot do the {task} task. Use {alternatives}.")
    return model or TASKS[task].default_model or models[0], task


def _format_alternatives(names: Collection[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last
