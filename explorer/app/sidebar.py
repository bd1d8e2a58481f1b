"""The sidebar's controls for the dataset, task, model and settings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from explorer.app.controls import render_parameter_menu, render_setting_control
from explorer.app.data_notice import render_data_notice
from explorer.app.page_config import PageConfig
from explorer.app.query_state import QueryState, get_query_state
from explorer.app.run_links import resolve_dataset
from explorer.app.run_parameters import is_known_parameter, parse_run_parameters
from explorer.app.session_store import RecentUploads, get_session_value
from explorer.app.text import render_text
from explorer.config import MODELS, SETTINGS, TASKS, RunSpec
from explorer.config.data_settings import DATA_SETTINGS
from explorer.config.formatting import format_count
from explorer.config.registry import get_setting_keys, get_supported_models, get_supported_tasks
from explorer.config.run_spec import get_default_settings
from explorer.data.dataset import Dataset
from explorer.data.datasets.registry import BUILTIN_DATASETS, load_builtin
from explorer.data.transforms.noise import get_noise_column_names


def render_sidebar(config: PageConfig) -> tuple[Dataset, RunSpec]:
    """Render the controls, and return the dataset and run that the URL specifies.

    Invalid parameters are reported and ignored. A missing dataset or a run over a limit raises InputError.
    """
    query = get_query_state()
    query.load(config.default_parameters, config.prefer_default_data, _can_keep_run(query, config))
    for name in list(query.parameters):
        if not is_known_parameter(name):
            query.reject_parameter(name, f"there is no setting called {name[:40]!r}.")
    try:
        dataset = _select_dataset(query, config)
        return dataset, _select_spec(query, config, dataset)
    finally:
        st.sidebar.button(
            "Reset this page",
            help="Restore this page's default data and settings",
            on_click=query.reset,
            args=[config.default_parameters],
        )
        query.write_url()


def _can_keep_run(query: QueryState, config: PageConfig) -> bool:
    """Return whether this page continues with the run of the previous page."""
    run = query.displayed_run
    if run is None or run.spec.model not in config.models or run.spec.task not in config.tasks:
        return False
    return config.keeps_model(run)


def _select_dataset(query: QueryState, config: PageConfig) -> Dataset:
    page_tasks, source = set(config.tasks), query.parameters["data"]
    upload_labels = get_session_value(RecentUploads).labels
    builtin_labels = {
        name: entry.label for name, entry in BUILTIN_DATASETS.items() if page_tasks & set(entry.tasks)
    }
    try:
        dataset = resolve_dataset(source)
        if source not in BUILTIN_DATASETS:
            upload_labels[source] = f"Yours: {dataset.name}"
        if page_tasks.isdisjoint(get_supported_tasks(dataset.metadata)):
            requirement = TASKS[config.tasks[0]].requirement
            render_text(
                f"This page needs data with {requirement}, so it shows its own example, not {dataset.name}.",
                "notice",
            )
            query.replace(config.default_parameters)
            dataset, source = load_builtin(config.data), config.data
    finally:  # The menu lets the user recover from a dataset that cannot be loaded.
        labels = upload_labels | builtin_labels
        if source not in labels:
            labels = {source: "Not found"} | labels
        with st.sidebar:
            render_parameter_menu("data", "Data", labels, source)
    return dataset


def _select_spec(query: QueryState, config: PageConfig, dataset: Dataset) -> RunSpec:
    metadata = dataset.metadata
    tasks = {key: TASKS[key].label for key in config.tasks if key in get_supported_tasks(metadata)}
    task = _read_choice(query, "task", tasks)
    supported_models = get_supported_models(task, dataset.fingerprint)
    model_keys = sorted(config.models, key=lambda key: key != TASKS[task].default_model)
    models = {key: MODELS[key].label for key in model_keys if key in supported_models}
    model = _read_choice(query, "model", models)
    parameters = parse_run_parameters(query.parameters, on_error=query.reject_parameter)
    parameters = replace(parameters, settings=_unforce_removed_columns(query, dataset, parameters.settings))

    with st.sidebar:
        description = st.container(gap="xsmall")
        with description:
            render_text(_describe_dataset(dataset), "small")
        if "task" in config.controls and len(tasks) > 1:
            render_parameter_menu("task", "Task", tasks, task)
        if len(models) > 1:
            render_parameter_menu("model", "Model", models, model)
        # The controls are rendered before the spec is validated, so that the user can undo an invalid run.
        all_values = {
            **get_default_settings(metadata, model, task, parameters.settings),
            **parameters.settings,
        }
        if MODELS[model].pretrained_on:
            render_text("This model is already trained, so it has no settings.", "small")
        else:
            if MODELS[model].is_user_code:  # Its keyword arguments precede the page's controls.
                argument_keys = [key for key in MODELS[model].setting_keys if key not in DATA_SETTINGS]
                config = replace(config, controls=list(dict.fromkeys([*argument_keys, *config.controls])))
            _render_settings(config, dataset, {key: all_values[key] for key in get_setting_keys(model, task)})
    spec = replace(parameters, model=model, task=task).create_spec(dataset)
    with description:
        render_data_notice(query, dataset, spec, config.controls)
    return spec


def _unforce_removed_columns(
    query: QueryState, dataset: Dataset, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """Remove the noise columns beyond `noise_features` from the forced columns, in `query` too."""
    result, noise_setting = dict(settings), RunSpec.noise_features
    for setting in (RunSpec.force_in, RunSpec.force_out):
        if names := setting.get_value(settings):
            noise_names = get_noise_column_names(dataset.columns, int(noise_setting.maximum))
            removed_names = set(noise_names[noise_setting.get_value(settings) :])
            result[setting.key] = tuple(name for name in names if name not in removed_names)
            query.parameters[setting.key] = setting.format(result[setting.key])
    return result


def _render_settings(config: PageConfig, dataset: Dataset, values: Mapping[str, Any]) -> None:
    keys = [key for key in values if SETTINGS[key].is_applicable(dataset.metadata, values)]
    for key in config.controls:
        if key in keys:
            render_setting_control(SETTINGS[key], values[key], dataset.columns)
    for title, is_data_section in (("Data settings", True), ("Model settings", False)):
        with (expander := st.expander(title, key=title, on_change="rerun")):
            for key in keys if expander.open else ():
                if key not in config.controls and (key in DATA_SETTINGS) == is_data_section:
                    render_setting_control(SETTINGS[key], values[key], dataset.columns)


def _describe_dataset(dataset: Dataset) -> str:
    metadata = dataset.metadata
    counts = [
        (metadata.num_nodes, dataset.node_noun),
        (metadata.num_edges, "edge"),
        (len(metadata.columns), "column"),
    ]
    return dataset.description or ", ".join(format_count(count, noun) for count, noun in counts if count)


def _read_choice(query: QueryState, name: str, choices: Mapping[str, str]) -> str:
    """Return the parameter `name` if it is in `choices`, and otherwise the first choice."""
    text = query.parameters.get(name)
    if text is not None and text not in choices:
        query.reject_parameter(name, f"{name} must be one of {', '.join(choices)} here, not {text[:40]!r}.")
    return query.parameters.get(name, next(iter(choices)))
