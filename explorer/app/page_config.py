"""The declaration of a training page."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from explorer.app.query_state import QueryParameters, format_parameters
from explorer.config.registry import NODE_TASKS
from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.run import Run


@dataclass(frozen=True, kw_only=True)
class PageConfig:
    """The models, tasks and controls that a page offers, and the run that it shows by default."""

    data: str  # name of the default built-in dataset
    models: Collection[str]  # The first one that supports the task is the default.
    settings: Mapping[str, Any] = field(default_factory=dict)  # of the default run
    tasks: Sequence[str] = NODE_TASKS  # The first one that the dataset supports is the default.
    controls: Sequence[str] = ()  # setting keys, or "task", shown outside the sidebar's expanders
    default_node: Callable[[PreprocessedDataset], int] | None = None  # used until the user selects a node
    prefer_default_data: bool = False  # Only a dataset that the user selected replaces `data`.
    # Given the previous page's run, whether to show that run instead of this page's last or default one.
    keeps_model: Callable[[Run], bool] = lambda run: run.spec.model_info.is_user_code

    @property
    def default_parameters(self) -> QueryParameters:
        return format_parameters({"data": self.data, **self.settings})
