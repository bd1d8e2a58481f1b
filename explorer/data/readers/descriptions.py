"""The messages that report a table's column roles and its split."""

from dataclasses import replace

import numpy as np

from explorer.config.formatting import format_list, quote_text
from explorer.data.dataset import SPLIT_NAMES, TEST, TRAIN, VALIDATION, Dataset
from explorer.data.messages import Message
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.roles import ColumnRoles

LABEL_COPY_REASON = "it re-encodes the label"


def describe_roles(roles: ColumnRoles, options: ReaderOptions) -> list[Message]:
    label_column, id_column = roles.get_column("label"), roles.get_column("id")
    messages = []
    if label_column is None:
        messages.append(Message("There is no label.", option="label", hint="names one"))
    elif options.label is None and not roles.label_candidates:
        text = f"Guessed that the label is {quote_text(label_column)}."
        messages.append(
            Message(text, option="label", hint="names another", mentioned_columns=(label_column,))
        )
    if candidates := roles.label_candidates:
        text = (
            f"the label {quote_text(label_column)} is an unconfirmed guess. "
            f"Candidates: {format_list(candidates, 8)}."
        )
        messages.append(
            Message(text, "warning", "label", "names the label", candidates, mentioned_columns=candidates[:8])
        )
    if id_column is None:
        messages.append(Message("There is no id column, so the rows are numbered from 0."))
    elif options.id is None and id_column != "id":
        messages.append(Message(f"Ids come from {quote_text(id_column)}.", mentioned_columns=(id_column,)))
    for reason in dict.fromkeys(roles.reasons.values()):
        names = roles.get_ignored_columns(reason)
        if reason == LABEL_COPY_REASON:
            text = f"left out {format_list(names)}: {reason}."
            message = Message(text, "warning", "feature", "restores a column", names)
        else:
            message = Message(f"Left out {format_list(names)}: {reason}.")
        messages.append(replace(message, mentioned_columns=names, omitted_counts={"column": len(names)}))
    return messages


def describe_split(dataset: Dataset, split_column: str | None) -> list[Message]:
    if dataset.split is None or split_column is None:
        text = "The labelled rows are split 60/20/20 into train, val and test, stratified, by the seed."
        return [Message(text)] if dataset.labeled_mask.any() else []
    counts = np.bincount(dataset.split[dataset.labeled_mask], minlength=len(SPLIT_NAMES))
    sizes = ", ".join(f"{counts[split]:,} {SPLIT_NAMES[split]}" for split in (TRAIN, VALIDATION, TEST))
    text = f"The split comes from {quote_text(split_column)}: {sizes}."
    if not counts[VALIDATION]:
        text += " Without validation rows, the last epoch is reported."
    return [Message(text, mentioned_columns=(split_column,))]
