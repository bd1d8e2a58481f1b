"""Structured messages that report how a data set was read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


class DataWarning(UserWarning):
    """The Python warning category of reader messages whose severity is "warning"."""


@dataclass(frozen=True)
class Message:
    text: str  # complete without the option hint; a warning's text follows "Warning: "
    severity: Literal["info", "warning"] = "info"
    option: str | None = None  # the field of `ReaderOptions` that overrides the reported decision
    hint: str = ""  # what that option does, such as "names another"
    columns: tuple[str, ...] = ()  # the columns concerned, as values for that option; best first
    mentioned_columns: tuple[str, ...] = ()  # every column that `text` names; read by redaction
    # The number of input items, by unit, that `text` reports as dropped or merged; see `readers.accounting`.
    omitted_counts: Mapping[str, int] = field(default_factory=dict, compare=False)
    is_hashed: bool = True  # False keeps the fingerprint, and so the sweep result logs, of unchanged data

    @property
    def is_warning(self) -> bool:
        return self.severity == "warning"

    @property
    def text_with_hint(self) -> str:
        if self.option is None or not self.hint:
            return self.text
        return f"{self.text.removesuffix('.')} (--{self.option.replace('_', '-')} {self.hint})."

    def __str__(self) -> str:
        """The entry in `Dataset.notes`. If `is_hashed`, it is part of the fingerprint."""
        return f"Warning: {self.text_with_hint}" if self.is_warning else self.text_with_hint
