"""Migrations of the settings stored in saved models and sweep result logs."""

from collections.abc import Callable, Mapping
from typing import Any

from explorer.config.tasks import TASK_SETTINGS, TASKS

type SettingsMigration = Callable[[str, dict[str, Any]], dict[str, Any]]


def _migrate_glgnn_additions(model: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Delete GL-GNN's removed settings. `format1` moves depth and own_share into the weights."""
    if model != "glgnn":
        return settings
    removed = {"vouching", "specialise", "spread_labels", "module_loss", "depth", "own_share"}
    return {key: value for key, value in settings.items() if key not in removed} | {"label_vote": False}


def _migrate_layer_options(model: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Switch off root weights, layer normalisation and residual connections where they were not offered."""
    added_keys = {
        "gcn": ("root_weight", "layer_norm"),
        "gat": ("residual", "root_weight", "layer_norm"),
        "sage": ("residual", "layer_norm"),
    }
    return settings | dict.fromkeys(added_keys.get(model, ()), False)


def _add_evaluation_settings(model: str, settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {"metric": "accuracy", "class_weight": "none"}


# Append a function of (model, settings) when a setting is added, removed or renamed. It returns the settings
# that describe the same run afterwards. Each file records the length of this list when it was written.
SETTINGS_MIGRATIONS: list[SettingsMigration] = [
    _migrate_glgnn_additions,
    _migrate_layer_options,
    _add_evaluation_settings,
]


def get_settings_version() -> int:
    return len(SETTINGS_MIGRATIONS)


def migrate_settings(model: str, task: str, settings: Mapping[str, Any], version: int) -> dict[str, Any]:
    """Return `settings`, stored at settings version `version`, in the current version."""
    migrated = dict(settings)
    for migrate in SETTINGS_MIGRATIONS[version:]:
        migrated = migrate(model, migrated)
    other_task_keys = TASK_SETTINGS.keys() - TASKS[task].setting_keys
    return {key: value for key, value in migrated.items() if key not in other_task_keys}
