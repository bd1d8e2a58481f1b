"""Registers a function or class that builds a module, with a setting for each numeric keyword argument."""

import inspect
import tokenize
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from explorer.config import InputError, ModelInfo, RunSpec, Setting
from explorer.config.registry import BUILTIN_SETTING_KEYS, NODE_TASKS
from explorer.data.readers import OPTION_NAMES
from explorer.models.pyg.factory import ModuleFactory, get_channel_parameters
from explorer.models.pyg.user_code import (
    SourceAttribute,
    SourceFile,
    UserCode,
    UserModelFactory,
    compute_digest,
)
from explorer.training.user_models.registration import register_user_model

# A keyword argument with one of these names has the built-in meaning, and uses the built-in setting.
_SHARED_SETTINGS: tuple[Setting[Any], ...] = (RunSpec.hidden, RunSpec.layers, RunSpec.heads, RunSpec.dropout)
_RESERVED_NAMES = {"data", "model", "task", "seed", "epoch", "node", "pick", "lesson", "strict", "progress"}
_MAX_MAGNITUDE = 1e9
_FRACTION_STOPS = tuple(step / 10 for step in range(11))


def register_factory(create_module: Callable[..., Any], source: SourceAttribute | None = None) -> str:
    """Register `create_module(in_channels, out_channels, **settings)`, and return its model key."""
    if isinstance(create_module, nn.Module):
        raise InputError(
            "model is a module instance. Pass its class or a factory to train it, "
            "or call explorer.wrap_model(module, data) if it is already trained."
        )
    if not callable(create_module):
        raise InputError(f"model must be a model key or a factory, not a {type(create_module).__name__}.")
    function = create_module.func if isinstance(create_module, partial) else create_module
    label = source.name if source else getattr(function, "__name__", type(function).__name__).strip("<>")
    defaults = _get_numeric_defaults(create_module, label)
    settings = {name: _create_setting(name, default) for name, default in defaults.items()}
    setting_keys = {name: setting.key for name, setting in settings.items()}
    setting_defaults = {setting.key: setting.parse(defaults[name]) for name, setting in settings.items()}
    code = UserCode.from_object(ModuleFactory(source or create_module, setting_keys))  # type: ignore[arg-type]
    info = ModelInfo(
        label,
        UserModelFactory("explorer.models.pyg.factory:FactoryModel", code),
        ("knn", "unseen", "use_weights", *setting_defaults),
        NODE_TASKS,
        lambda metadata, overrides: setting_defaults,
        declared_settings=tuple(item for item in settings.values() if item not in _SHARED_SETTINGS),
        excluded_setting_keys=tuple(
            item.key for item in _SHARED_SETTINGS if item.key not in setting_defaults
        ),
        is_user_code=True,
    )
    identity = f"{source.file.source}:{source.name}".encode() if source else code.payload
    return register_user_model(info, compute_digest(identity))


def register_model_file(reference: str) -> str:
    """Execute the file of `reference`, "FILE.py:NAME", register the factory NAME and return its model key."""
    file_name, _, name = reference.rpartition(":")
    if not (file_name and name.isidentifier()):
        raise InputError(f"--model-file takes FILE.py:NAME, such as net.py:Net, not {reference!r}.")
    path = Path(file_name).expanduser().absolute()
    try:
        with tokenize.open(path) as stream:
            file = SourceFile(path, stream.read())
    except (OSError, SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"--model-file cannot read {file_name}: {error}") from None
    if not hasattr(module := file.import_module(), name):
        raise InputError(f"{file_name} defines no {name!r}.")
    return register_factory(getattr(module, name), SourceAttribute(file, name))


def _get_numeric_defaults(create_module: Callable[..., Any], label: str) -> dict[str, Any]:
    """Return the numeric and Boolean defaults by name. Raise `InputError` if the signature is unusable."""
    channel_names = get_channel_parameters(create_module)
    if len(channel_names) < 2:
        raise InputError(f"{label} must take the parameters in_channels and out_channels.")
    defaults = {}
    for name, parameter in inspect.signature(create_module).parameters.items():
        if name in channel_names or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if parameter.default is parameter.empty:
            raise InputError(
                f"The parameter {name} of {label} needs a default. Give it one, or use functools.partial."
            )
        if isinstance(parameter.default, int | float) and abs(parameter.default) <= _MAX_MAGNITUDE:
            # `dropout=0` is a rate, although the literal is an integer.
            is_float = parameter.annotation in (float, "float") or "dropout" in name
            is_number = not isinstance(parameter.default, bool)
            defaults[name] = float(parameter.default) if is_float and is_number else parameter.default
    return defaults


def _create_setting(name: str, default: Any) -> Setting[Any]:
    """A name that already has another meaning in URLs and commands gets the prefix "model_"."""
    for setting in _SHARED_SETTINGS:
        is_compatible = (
            type(default) is type(setting.default) and setting.minimum <= default <= setting.maximum
        )
        if setting.key == name and is_compatible:
            return setting
    is_taken = name in {*BUILTIN_SETTING_KEYS, *OPTION_NAMES, *_RESERVED_NAMES} or name.startswith("show_")
    key = f"model_{name}" if is_taken else name
    help_text = f"The keyword argument {name} of your model."
    minimum = 0 if default >= 0 else -_MAX_MAGNITUDE
    return Setting(key, name, default, help_text, minimum, _MAX_MAGNITUDE, stops=_get_slider_stops(default))


def _get_slider_stops(default: float) -> tuple[float, ...]:
    if isinstance(default, float) and (default == 0 or 0.05 <= default < 1):
        stops = set(_FRACTION_STOPS)
    elif isinstance(default, int) and 0 <= default < 8:
        stops = set(range(min(default, 1), 9))
    else:
        stops = {type(default)(default * 2.0**exponent) for exponent in range(-3, 4)}
    return tuple(sorted({default, *stops}))
