"""Keeps a session's selections in sync with the URL: every selection is a query parameter."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from explorer.app.history import read_browser_url, write_browser_url
from explorer.app.run_parameters import OPTION_PREFIX as OPTION_PREFIX
from explorer.app.run_parameters import is_run_parameter
from explorer.app.session_store import NavigationState, get_session_value
from explorer.config import SETTINGS, DatasetMetadata, RunSpec
from explorer.config.data_settings import DATA_SETTINGS
from explorer.config.run_spec import get_changed_settings
from explorer.training.run import Run

type QueryParameters = dict[str, str]

# Propagated from page to page. A rewired graph is an experiment's control, not a choice of data.
_SHARED_NAMES = ("data", "seed", "node", *(key for key in DATA_SETTINGS if key != RunSpec.rewire.key))
_DATASET_SPECIFIC_NAMES = ("data", "node", "pick", "epoch", "force_in", "force_out", *DATA_SETTINGS)


@dataclass
class QueryState:
    """The query parameters of one session.

    It restores each page's last parameters, and propagates the dataset and the selected node between pages.
    A navigation or a selection is one history entry. Every other change rewrites the current entry.
    """

    page_path: str = ""
    parameters: QueryParameters = field(default_factory=dict)
    pins: list[str] = field(default_factory=list)  # query strings of the pinned runs, on every page
    navigation_count: int = 0  # how often all parameters were replaced, such as by a link or by Back
    run_changed: bool = False  # since the last full rerun
    validation_errors: list[str] = field(default_factory=list)  # of `_incoming_parameters`
    displayed_run: Run | None = None  # of `parameters`; None if the user has selected nothing yet
    _incoming_parameters: QueryParameters = field(default_factory=dict)  # of the URL that the user opened
    _parameters_by_page: dict[str, QueryParameters] = field(default_factory=dict)
    _shared_parameters: QueryParameters = field(default_factory=dict)
    _has_selected_data: bool = False
    _navigation_id: str = ""  # random, so that it also differs after a server restart
    _selection_count: int = 0

    def load(
        self, default_parameters: QueryParameters, prefer_default_data: bool = False, keep_run: bool = False
    ) -> None:
        """Take the parameters from the URL or from the page's last visit. Call it once per full rerun.

        With `prefer_default_data`, another page's dataset is used only if the user selected that dataset,
        and not merely one of its nodes. With `keep_run`, a new page shows `displayed_run`.
        """
        page_path = get_session_value(NavigationState).page_path
        url, is_new_page = read_browser_url(), page_path != self.page_path
        if is_new_session := not self.page_path:
            self.pins = url.pins
        if is_new_session or url.is_traversal or (url.parameters and not url.is_echo):
            self._load_url(url.parameters, default_parameters)
        elif is_new_page and keep_run and self.displayed_run:
            self._inherit_run(self.displayed_run.spec)
        elif is_new_page:
            self._restore_page(page_path, default_parameters, prefer_default_data)
        self.page_path, self.run_changed, self.displayed_run = page_path, False, None
        self._parameters_by_page[page_path] = self.parameters

    def set_parameter(self, name: str, text: str | None) -> None:
        """Apply a user's selection. A `text` of None removes the parameter."""
        if name == "data":
            self.remove_parameters(*_DATASET_SPECIFIC_NAMES)
            self._has_selected_data = True
        elif is_run_parameter(name) and "lesson" not in self.parameters:  # A lesson compares at one epoch.
            self.remove_parameters("epoch")
        if name not in ("epoch", "node", "pick"):
            self._incoming_parameters, self.validation_errors = {}, []
        self.run_changed |= name == "data" or is_run_parameter(name)
        self._selection_count += name != "epoch"
        if text is None:
            self.remove_parameters(name)
        else:
            self.parameters[name] = text
        is_shared_data = self._shared_parameters.get("data") == self.parameters.get("data")
        if name in ("data", "node") or (is_shared_data and name in _SHARED_NAMES):
            self._share_parameters()

    def remove_parameters(self, *names: str) -> None:
        for name in names:
            self.parameters.pop(name, None)

    def reject_parameter(self, name: str, error_message: str) -> None:
        """Remove an invalid parameter. Report it only if it came from the URL that the user opened."""
        if self._incoming_parameters.get(name) == self.parameters[name]:
            self.validation_errors.append(error_message)
        self.remove_parameters(name)

    def reset(self, default_parameters: QueryParameters) -> None:
        self._shared_parameters, self._has_selected_data, self.validation_errors = {}, False, []
        self.replace(default_parameters)

    def replace(self, parameters: QueryParameters) -> None:
        self.parameters.clear()  # in place, because `_parameters_by_page` holds the same dict
        self.parameters.update(parameters)
        self.run_changed = True
        self.navigation_count += 1
        self._selection_count += 1

    def write_url(self) -> None:
        write_browser_url(
            self.page_path, self.parameters, self.pins, self._navigation_id, self._selection_count
        )

    def bind_widget(
        self, name: str, value: Any, format_value: Callable[[Any], str] = str, key_prefix: str = "query"
    ) -> dict[str, Any]:
        """Return widget keyword arguments that display `value` and write changes to the parameter `name`.

        A second widget for the same parameter needs its own `key_prefix`.
        """
        # Each navigation gets new widgets, so a value from before it can neither be displayed nor applied.
        navigation_count = self.navigation_count
        key = f"{key_prefix}:{name}:{navigation_count}"
        if key not in st.session_state or st.session_state[key] != value:
            st.session_state[key] = value

        def apply_change() -> None:
            if navigation_count == self.navigation_count:
                self.set_parameter(name, format_value(st.session_state[key]))

        return {"key": key, "on_change": apply_change}

    def _start_navigation(self, incoming_parameters: QueryParameters) -> None:
        self._incoming_parameters, self.validation_errors = incoming_parameters, []
        self._navigation_id = secrets.token_hex(4)
        self.navigation_count += 1

    def _load_url(self, url_parameters: QueryParameters, default_parameters: QueryParameters) -> None:
        self.parameters = ({} if "data" in url_parameters else default_parameters) | url_parameters
        self._start_navigation(url_parameters)
        self._has_selected_data = self.parameters.get("data") != default_parameters.get("data")
        if self._has_selected_data or "node" in url_parameters:
            self._share_parameters()
        else:
            self._shared_parameters = {}

    def _restore_page(
        self, page_path: str, default_parameters: QueryParameters, prefer_default_data: bool
    ) -> None:
        self._start_navigation({})
        self.parameters = dict(self._parameters_by_page.get(page_path, default_parameters))
        if self._shared_parameters and (self._has_selected_data or not prefer_default_data):
            is_same_data = self._shared_parameters.get("data") == self.parameters.get("data")
            self.remove_parameters(*(_SHARED_NAMES if is_same_data else _DATASET_SPECIFIC_NAMES))
            self.parameters |= self._shared_parameters

    def _inherit_run(self, spec: RunSpec) -> None:
        self._start_navigation({})
        self.parameters = {
            name: text
            for name, text in self.parameters.items()
            if name in _SHARED_NAMES or is_run_parameter(name)
        } | {"model": spec.model}

    def _share_parameters(self) -> None:
        self._shared_parameters = {
            name: text for name, text in self.parameters.items() if name in _SHARED_NAMES
        }


def get_query_state() -> QueryState:
    return get_session_value(QueryState)


def parse_index(text: str) -> int | None:
    """Return the non-negative integer of at most 8 digits in `text`, or None."""
    return int(text) if text.isdecimal() and len(text) <= 8 else None


def format_parameters(values: Mapping[str, Any]) -> QueryParameters:
    return {
        name: SETTINGS[name].format(value) if name in SETTINGS else str(value)
        for name, value in values.items()
    }


def build_run_parameters(source: str, metadata: DatasetMetadata, spec: RunSpec) -> QueryParameters:
    """Return the query parameters that open the run `spec`, omitting settings at their defaults."""
    return {"data": source, **build_spec_parameters(metadata, spec)}


def build_spec_parameters(metadata: DatasetMetadata, spec: RunSpec) -> QueryParameters:
    settings = {} if spec.is_pretrained else get_changed_settings(metadata, spec)
    return format_parameters({"model": spec.model, "task": spec.task, "seed": spec.seed, **settings})
