"""The declaration of one setting. Widgets, URL parameters and command-line help derive from it."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, cast, overload

from explorer.config.errors import InputError
from explorer.config.metadata import DatasetMetadata

type SettingValue = bool | int | float | str | tuple[str, ...]
type SettingValues = Mapping[str, Any]  # setting key → value

_BOOLEAN_WORDS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEAN_WORDS |= {"false": False, "no": False, "off": False, "0": False}


class TextPattern(NamedTuple):
    regex: str
    description: str


@dataclass(frozen=True, eq=False)
class Setting[T: SettingValue]:
    """A typed descriptor: `RunSpec.hidden` is the declaration and `spec.hidden` is a run's value.

    The type of `default` is the type of the setting: a boolean, a number, a string or a tuple of column
    names. `key` is the public name in URLs, commands, keywords and stored files, and must not change.
    """

    key: str
    label: str
    default: T
    help: str
    minimum: float = 0
    maximum: float = 1
    step: float = 1
    stops: tuple[float, ...] = ()  # slider positions, if they are not evenly spaced by `step`
    zero_label: str = "0"  # the slider's label for 0, if 0 has a special meaning
    choices: Mapping[str, str] | None = None  # value → label
    pattern: TextPattern | None = None  # strings that are accepted in addition to `choices`
    is_applicable: Callable[[DatasetMetadata, SettingValues], bool] = lambda metadata, values: True
    requirement: str = ""  # describes `is_applicable`; completes "<key> needs …"

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...

    @overload
    def __get__(self, instance: SettingGroup, owner: type) -> T: ...

    def __get__(self, instance: SettingGroup | None, owner: type) -> Self | T:
        if instance is None:
            return self
        if self.key not in instance.values:
            raise AttributeError(f"The setting {self.key!r} does not apply to this run.")
        return instance.values[self.key]

    def get_value(self, values: SettingValues, fallback: T | None = None) -> T:
        """Return this setting's entry in `values`, or else `fallback`, or else the declared default."""
        return values.get(self.key, self.default if fallback is None else fallback)

    @property
    def allowed_values_text(self) -> str:
        if isinstance(self.default, bool):
            return "true or false"
        if isinstance(self.default, tuple):
            return "column names, separated by commas or as a JSON list"
        if isinstance(self.default, str):
            return self.pattern.description if self.pattern else "one of " + ", ".join(self.choices or ())
        kind = "a whole number" if isinstance(self.default, int) else "a number"
        return f"{kind} from {self.minimum:.10g} to {self.maximum:.10g}"

    @property
    def slider_stops(self) -> list[Any]:
        stop_count = 0 if self.stops else round((self.maximum - self.minimum) / self.step) + 1
        stops = self.stops or [round(self.minimum + self.step * index, 6) for index in range(stop_count)]
        return list(map(int if isinstance(self.default, int) else float, stops))

    def parse(self, raw_value: Any) -> T:
        """Validate a Python value, or its text from a URL or a command line. Raises `InputError`."""
        try:
            return cast(T, self._convert_value(raw_value))
        except ValueError, KeyError, TypeError, OverflowError:
            message = f"{self.key} must be {self.allowed_values_text}, not {str(raw_value)[:60]!r}."
            raise InputError(message) from None

    @staticmethod
    def format(value: SettingValue) -> str:
        """Return the text that `parse` converts back to `value`."""
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def _convert_value(self, raw_value: Any) -> SettingValue:
        if isinstance(self.default, tuple):
            if isinstance(raw_value, str):
                is_json = raw_value.startswith('["') or raw_value == "[]"
                raw_value = json.loads(raw_value) if is_json else raw_value.split(",")
            return tuple(sorted({str(name).strip() for name in raw_value} - {""}))
        text = str(raw_value).strip().lower()
        if isinstance(self.default, bool):
            return _BOOLEAN_WORDS[text]
        if isinstance(self.default, str):
            if text in (self.choices or ()) or (self.pattern and re.fullmatch(self.pattern.regex, text)):
                return text
            raise ValueError
        number = float(text)
        is_integer = isinstance(self.default, int)
        if not self.minimum <= number <= self.maximum or (is_integer and not number.is_integer()):
            raise ValueError
        return int(number) if is_integer else number


class SettingGroup:
    """Base of the classes that declare settings as class attributes. `RunSpec` inherits every group."""

    @property
    def values(self) -> dict[str, Any]:
        """The applicable settings by key, for generic code such as URLs, the command and storage."""
        raise NotImplementedError

    def has(self, setting: Setting[Any]) -> bool:
        """Return whether `setting` applies to this run, as in `spec.has(RunSpec.knn)`."""
        return setting.key in self.values

    def get[T: SettingValue, D](self, setting: Setting[T], default: D) -> T | D:
        """Return the value of `setting`, or `default` if it does not apply: `spec.get(RunSpec.heads, 1)`."""
        return self.values.get(setting.key, default)


def collect_settings(group: type[SettingGroup]) -> dict[str, Setting[Any]]:
    """Return the settings that `group` declares, by key, in declaration order."""
    return {member.key: member for member in vars(group).values() if isinstance(member, Setting)}
