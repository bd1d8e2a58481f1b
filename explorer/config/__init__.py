"""Run configuration: settings, the model and task registries, limits and error types. Imports no torch."""

from explorer.config.errors import DivergenceError, InputError, JobError, RunError, WorkerCrashError
from explorer.config.metadata import DatasetMetadata
from explorer.config.registry import MODELS, SETTINGS, ModelInfo, register_model, unregister_model
from explorer.config.run_spec import RunSpec
from explorer.config.setting import Setting, SettingValue
from explorer.config.tasks import TASKS, TaskInfo

__all__ = [
    "MODELS",
    "SETTINGS",
    "TASKS",
    "DatasetMetadata",
    "DivergenceError",
    "InputError",
    "JobError",
    "ModelInfo",
    "RunError",
    "RunSpec",
    "Setting",
    "SettingValue",
    "TaskInfo",
    "WorkerCrashError",
    "register_model",
    "unregister_model",
]
