"""Detects subject ids: columns that identify the patient, user or device that several rows belong to."""

import re
from collections.abc import Mapping

import numpy as np

from explorer.data.readers.duplicates import group_duplicate_rows
from explorer.data.readers.values import ParsedColumn

_SUBJECT_NOUN = (
    "u?subj(ect)?|patient|pat|pt|participant|person|individual|respondent|volunteer|user|customer|cust|client"
    "|member|account|student|pupil|employee|worker|player|athlete|driver|speaker|author|writer|donor|child"
    "|household|family|animal|mouse|rat|cow|dog|bird|specimen|device|machine|engine|sensor|proband|paciente"
    "|患者|病人|受试者|用户|客户"
)
_ID_SUFFIX = "id|uuid|guid|key|no|nr|num|number|code|ref|identifier|hash|name|#|编号|序号"
_SUBJECT_ID_NAME = (
    rf"(.* )?({_SUBJECT_NOUN})(en)? ?({_ID_SUFFIX})|(id|no|nr) ?({_SUBJECT_NOUN})|[psu]?id|mrn|ssn|eid|uuid"
)
_SUBJECT_NAME = rf"{_SUBJECT_NOUN}|(full )?name|e ?mail"
_GENERIC_ID_NAME = r"(.* )?(id|uuid|guid|identifier)|id .*|.*(编号|序号)"
_CATEGORY_WORD = (
    r"\b(category|cat|class|type|kind|status|state|level|grade|gender|sex|race|region|country|city|zone|colou?r"
    r"|brand|department|channel|plan|segment|genre|language|year|month|week|day|zip|postcode|postal)\b"
)
# One prefix and a serial number of three or more digits, a UUID or hash, or an e-mail address.
_SERIAL_VALUE = r"(\D+)\d{3,}"
_OPAQUE_VALUE = r"(?i:[\da-f-]{16,})|\S+@\S+\.\w+"
_MIN_CODE_COUNT = 10
_MIN_NAME_COUNT = 20
_MAX_MEASUREMENTS = 30
_MAX_TESTED_COLUMNS = 100
_MAX_VARIANCE_RATIO = 0.25


def find_subject_ids(columns: Mapping[str, ParsedColumn], *, include_generic: bool) -> list[str]:
    """Return the repeating columns whose name or value format marks an id, best grouping column first.

    `include_generic` also accepts ids of unknown entities, such as `batch_id`. A column that names a
    subject ranks before those, and a coarser column before a finer one.
    """
    ranks = {}
    for column, parsed in columns.items():
        if not _holds_repeated_codes(parsed):
            continue
        name = _split_words(column)
        if _is_subject_id(name, parsed):
            ranks[column] = (0, parsed.unique_count)
        elif include_generic and _is_generic_id(name, parsed):
            ranks[column] = (1, parsed.unique_count)
    return sorted(ranks, key=ranks.__getitem__)


def infer_subject_id(columns: Mapping[str, ParsedColumn]) -> str | None:
    """Return the column, whatever its name, within whose values the other measurements barely vary."""
    candidates = [
        column
        for column, parsed in columns.items()
        if _holds_repeated_codes(parsed)
        and parsed.unique_count >= (_MIN_CODE_COUNT if _has_digits(parsed) else _MIN_NAME_COUNT)
        and not re.search(_CATEGORY_WORD, _split_words(column))
    ][:_MAX_TESTED_COLUMNS]
    if not candidates:
        return None
    numeric = [
        column for column, parsed in columns.items() if parsed.kind == "number" and parsed.unique_count > 5
    ]
    # Exact copies would make any column look like an id, so each distinct row counts once.
    groups = group_duplicate_rows(list(columns.values()), len(columns[candidates[0]].numbers))
    rows = np.random.default_rng(0).permutation(np.unique(groups, return_index=True)[1])
    ratios = {}
    for column in candidates:
        others = [columns[name].numbers[rows] for name in numeric[:_MAX_MEASUREMENTS] if name != column]
        if len(others) >= 2:
            ratios[column] = _compute_variance_ratio(columns[column].numbers[rows], np.column_stack(others))
    best = min(ratios, key=ratios.__getitem__, default=None)
    return best if best is not None and ratios[best] < _MAX_VARIANCE_RATIO else None


def _compute_variance_ratio(codes: np.ndarray, measurements: np.ndarray) -> float:
    """Return the median, over `measurements`, of the variance within a code over that between adjacent codes.

    The ratio is near 0 for an id. It is near 1 for an unrelated column, and also for an integer measurement
    that correlates with the others, because adjacent values of a measurement have similar rows.
    """
    counts = np.unique(codes[~np.isnan(codes)], return_counts=True)[1]
    if counts[counts > 1].sum() < 0.8 * len(codes):
        return np.inf
    order = np.argsort(codes, kind="stable")[: counts.sum()]
    is_within = np.diff(codes[order]) == 0
    differences = np.ma.masked_invalid(np.diff(measurements[order], axis=0) ** 2)
    # The median ignores the large steps in the sparse tails of a measurement.
    ratios = differences[is_within].mean(axis=0) / (2.2 * np.ma.median(differences[~is_within], axis=0))
    return float(np.median(np.ma.filled(ratios, np.inf)))


def _holds_repeated_codes(parsed: ParsedColumn) -> bool:
    return (parsed.kind == "category" or parsed.is_integer) and 1 < parsed.unique_count < len(
        parsed.valid_numbers
    )


def _is_subject_id(name: str, parsed: ParsedColumn) -> bool:
    if re.fullmatch(_SUBJECT_ID_NAME, name):
        return True
    if not re.fullmatch(_SUBJECT_NAME, name):
        return False
    # A bare noun may also head a category: `subject` with "maths" and "art", or `patient` with 0 and 1.
    if parsed.unique_count > len(parsed.valid_numbers) * 0.8:
        return False
    return parsed.unique_count >= (3 if _has_digits(parsed) else _MIN_CODE_COUNT)


def _is_generic_id(name: str, parsed: ParsedColumn) -> bool:
    if parsed.unique_count < _MIN_CODE_COUNT or re.search(_CATEGORY_WORD, name):
        return False
    if re.fullmatch(_GENERIC_ID_NAME, name):
        return True
    if not parsed.levels:
        return False
    prefixes = {match and match[1] for match in (re.fullmatch(_SERIAL_VALUE, text) for text in parsed.levels)}
    is_serial = len(prefixes) == 1 and None not in prefixes
    return is_serial or all(re.fullmatch(_OPAQUE_VALUE, text) for text in parsed.levels)


def _has_digits(parsed: ParsedColumn) -> bool:
    return all(re.search(r"\d", level) for level in parsed.levels)


def _split_words(column: str) -> str:
    """Return `PatientID`, `patient_id` and `Patient-Id` as "patient id"."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column))).casefold()
