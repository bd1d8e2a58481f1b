"""Loading and validation of lesson files, which are TOML."""

import re
import tomllib
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from explorer.app.navigation import get_page_titles
from explorer.app.paths import LESSON_DIRECTORIES
from explorer.app.run_parameters import parse_run_parameters
from explorer.config import MODELS, SETTINGS, InputError
from explorer.config.run_spec import get_entry
from explorer.data.datasets.registry import BUILTIN_DATASETS
from explorer.panels.lessons.analysis import MEASURES
from explorer.panels.lessons.lesson import (
    COMPARISON_OPERATORS,
    LIVE_RUN_NAME,
    PLACEHOLDER_PATTERN,
    Claim,
    Lesson,
    Term,
)
from explorer.storage.uploads import is_token

# The keys of a lesson file. docs/teaching.md documents them.
_REQUIRED_FIELDS = ("title", "question", "link", "look", "answer")
_FIELD_TYPES: dict[str, type] = dict.fromkeys(_REQUIRED_FIELDS, str) | {
    "because": str,
    "claims": list,
    "runs": dict,
}
_TYPE_DESCRIPTIONS: dict[type, str] = {
    str: "text in quotes",
    list: 'a list, such as ["test > 0.8"]',
    dict: "a table, [runs]",
}
_MAX_RUNS = 6
_NUMBER_REGEX = r"\d+(?:\.\d+)?"
# Groups: constant, factor, quantity, offset.
_TERM_PATTERN = re.compile(
    rf"(-?{_NUMBER_REGEX})|(?:({_NUMBER_REGEX})\*)?([A-Za-z_][\w.]*)([+-]{_NUMBER_REGEX})?"
)
_OPERATOR_PATTERN = re.compile(f"({'|'.join(COMPARISON_OPERATORS)})")


@cache
def load_all_lessons() -> dict[str, Lesson]:
    """Return the lessons by file stem. A user's file overrides a built-in one of the same name."""
    return {
        name: lesson for directory in LESSON_DIRECTORIES for name, lesson in load_lessons(directory).items()
    }


def load_lessons(directory: Path) -> dict[str, Lesson]:
    """Return the lessons in `directory` by file stem. Raise InputError if one is invalid or there is none."""
    lessons = {}
    for path in sorted(directory.glob("[!.]*.toml")):
        try:
            lessons[path.stem] = _parse_lesson(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except UnicodeError:
            raise InputError(f"The lesson {path} must be saved as UTF-8.") from None
        except (OSError, ValueError) as error:
            raise InputError(f"The lesson {path} is invalid. {str(error).rstrip('.')}.") from None
    if not lessons:
        raise InputError(f"There is no lesson in {directory}. A lesson is a .toml file.")
    return lessons


def _parse_lesson(fields: dict[str, Any]) -> Lesson:
    for name, value in fields.items():
        if not isinstance(value, field_type := get_entry(name, _FIELD_TYPES, "field")):
            raise InputError(f"{name} must be {_TYPE_DESCRIPTIONS[field_type]}.")
    if missing_fields := [name for name in _REQUIRED_FIELDS if not fields.get(name, "").strip()]:
        raise InputError(f"Required fields are missing: {', '.join(missing_fields)}.")
    run_overrides = fields.get("runs", {})
    _validate_run_overrides(run_overrides)
    for quantity in PLACEHOLDER_PATTERN.findall(fields["answer"]):
        _validate_quantity(quantity, run_overrides)
    page_path, parameters = _parse_link(fields["link"])
    return Lesson(
        title=fields["title"],
        question=fields["question"],
        instructions=fields["look"],
        page_path=page_path,
        parameters=parameters,
        run_overrides=run_overrides,
        answer_template=fields["answer"],
        claims=tuple(_parse_claim(str(text), run_overrides) for text in fields.get("claims", ())),
        explanation=fields.get("because", ""),
    )


def _parse_link(link: str) -> tuple[str, dict[str, str]]:
    """Return the page path and the query. The host is ignored, so a URL copied from any server is valid."""
    url = urlsplit(link)
    page_path, parameters = url.path.strip("/") or "playground", dict(parse_qsl(url.query))
    training_pages = {path: title for path, title in get_page_titles().items() if path != "data"}
    get_entry(page_path, training_pages, "page")
    if (source := parameters.get("data")) and not is_token(source):
        get_entry(source, BUILTIN_DATASETS, "data set")
    parse_run_parameters(parameters)
    return page_path, parameters


def _validate_run_overrides(run_overrides: dict[str, Any]) -> None:
    if len(run_overrides) > _MAX_RUNS:
        raise InputError(f"[runs] has {len(run_overrides)} entries; the limit is {_MAX_RUNS}.")
    for run_name, overrides in run_overrides.items():
        if not (run_name.isidentifier() and isinstance(overrides, dict)):
            raise InputError(f"The run {run_name!r} must be written like this: deep = {{ layers = 16 }}.")
        for key, value in overrides.items():
            if key == "model":
                get_entry(str(value), MODELS, "model")
            else:
                get_entry(key, SETTINGS, "setting").parse(value)


def _parse_claim(text: str, run_names: Collection[str]) -> Claim:
    match _OPERATOR_PATTERN.split("".join(text.split())):
        case [left_text, comparison, right_text]:
            left, right = _parse_term(left_text, run_names), _parse_term(right_text, run_names)
            if left and right:
                return Claim(left, comparison, right)
    raise InputError(f'The claim {text!r} must compare two terms, like "deep.test < test - 0.1".')


def _parse_term(text: str, run_names: Collection[str]) -> Term | None:
    if not (match := _TERM_PATTERN.fullmatch(text)):
        return None
    constant, factor, quantity, offset = match.groups()
    if quantity:
        _validate_quantity(quantity, run_names)
    return Term(float(factor or 1), quantity, float(constant or offset or 0))


def _validate_quantity(quantity: str, run_names: Collection[str]) -> None:
    run_name, _, name = quantity.rpartition(".")
    if run_name != LIVE_RUN_NAME and run_name not in run_names:
        raise InputError(f"{quantity} names a run that is not under [runs].")
    if name != "node" and name not in SETTINGS:
        get_entry(name, MEASURES, "measure")
