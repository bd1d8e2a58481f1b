"""The equation of each GL-GNN step as HTML, with a table of one row's numbers. Our terms are marked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from explorer.analysis.formula import split_top_sources
from explorer.config import RunSpec
from explorer.data.dataset import TRAIN
from explorer.models.records import ScoreTerms
from explorer.panels.glgnn.analysis import get_record
from explorer.panels.glgnn.row_terms import compute_output_terms, compute_pair_scores, get_row_inputs
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization.formatting import truncate_text

_MAX_FEATURES, _MAX_SOURCES, _MAX_CLASSES = 5, 10, 10
_NAME_LENGTH = 16


class FilledEquation(NamedTuple):
    html: str  # contains no user text
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    is_per_module: bool = True


def fill_selection_equation(run: Run, snapshot: Snapshot, module: int, row: int) -> FilledEquation:
    data, x = run.data, run.analyze(snapshot, get_row_inputs, row)
    weights = get_record(snapshot).selection[module, data.feature_column_index]
    order = np.lexsort((-np.abs(weights), x == 0))[: max(1, np.count_nonzero(x))]
    shown = order if len(order) <= _MAX_FEATURES else np.delete(order, slice(_MAX_FEATURES - 1, -1))
    rows = [
        [truncate_text(data.feature_names[index], 24), *_format_numbers(x[index], weight, x[index] * weight)]
        for index, weight in zip(shown.tolist(), weights[shown], strict=True)
    ]
    scaled = _mark_ours("scale") + "(x<sub>i</sub>)" if run.spec.robust_scaling else "x<sub>i</sub>"
    penalty = f", &ensp;loss {_mark_ours('+ λ ‖s‖₁')}" if run.spec.use_sparse_selection else ""
    note = f"The {len(shown) - 1} largest weights, and the smallest." if len(shown) < len(order) else ""
    return FilledEquation(
        f"x̃<sub>i</sub> = {scaled} ⊙ s{penalty}", ["feature", "x", "× s", "= x̃"], rows, note
    )


def fill_label_equation(run: Run, snapshot: Snapshot, module: int, row: int) -> FilledEquation:
    data, (terms, training_mask) = run.data, run.analyze(snapshot, compute_pair_scores, module, row)
    labels = snapshot.weights["graphs.train_labels"]  # −1 where no label is appended
    num_labels = int(labels.max()) + 1

    def format_label_vector(index: int) -> str:
        if num_labels > _MAX_CLASSES:
            return f"1 at index {labels[index]}" if labels[index] >= 0 else "all 0"
        return f"[{' '.join(str(int(label == labels[index])) for label in range(max(1, num_labels)))}]"

    rows = [
        [
            _format_name(run, candidate),
            format_label_vector(candidate),
            str(int(labels[candidate] == labels[row] >= 0)),
            _format_mark(training_mask[index]),
            _format_mark(terms.selected_mask[index]),
        ]
        for index, candidate in enumerate(terms.rows)
    ]
    note = "✓: a neighbour in that graph. Only training rows have a y, and the GCN never sees it."
    if not data.classes:
        note += " We encode a numeric label by its quintile."
    if data.split[row] != TRAIN:
        note += f" This {data.node_noun} has no training label: select a square for a non-zero term."
    html = (
        f"x̃′<sub>i</sub> = [x̃<sub>i</sub> ‖ y<sub>i</sub>], &ensp;y<sub>i</sub> = {format_label_vector(row)}"
    )
    return FilledEquation(html, ["j", "yⱼ", "yᵢ · yⱼ", "training", "evaluation"], rows, note)


def fill_score_equation(run: Run, snapshot: Snapshot, module: int, row: int) -> FilledEquation:
    terms, training_mask = run.analyze(snapshot, compute_pair_scores, module, row)
    rows = []
    for index, candidate in enumerate(terms.rows):
        score, label_term = terms.score[index], terms.training_label_term[index]
        feature, hop, evaluation, label, training = _format_numbers(
            terms.feature_term[index], terms.hop_term[index], score, label_term, score + label_term
        )
        evaluation += f"\xa0{_format_mark(terms.selected_mask[index])}"
        training += f"\xa0{_format_mark(training_mask[index])}"
        rows.append([_format_name(run, candidate), feature, hop, evaluation, label, training])
    label_product = "y<sub>i</sub> · y<sub>j</sub>"
    note = "✓: in the top k. Evaluation uses no label, so only training adds the label term."
    if run.spec.use_distance:
        distance = _mark_ours("−‖x̃<sub>i</sub> − x̃<sub>j</sub>‖² / 2τ")
        html = f"{distance} + V<sub>hops(i, j)</sub> + {_mark_ours('¼')} {label_product}"
    else:
        html = (
            f"softmax<sub>j</sub>(x̃<sub>i</sub> · x̃<sub>j</sub> + {label_product}) + V<sub>hops(i, j)</sub>"
        )
        note += " Here that is the change in the softmax."
    note = f"{note} {_describe_missed_rows(terms)}".strip()
    header = ["j", "feature", "+ hop", "= eval.", "+ label", "= train."]
    return FilledEquation(f"R<sub>ij</sub> = {html}", header, rows, note)


def fill_top_k_equation(run: Run, snapshot: Snapshot, module: int, row: int) -> FilledEquation:
    terms, _ = run.analyze(snapshot, compute_pair_scores, module, row)
    weights = get_record(snapshot).neighbor_weights[module, row]  # in the order of the selected candidates
    padded_weights = np.pad(weights, (0, len(terms.rows) - len(weights)))
    rows = [
        [_format_name(run, candidate), _format_mark(is_selected), *_format_numbers(score, weight)]
        for candidate, is_selected, score, weight in zip(
            terms.rows, terms.selected_mask, terms.score, padded_weights, strict=True
        )
    ]
    weight_html = "max(0, R<sub>ij</sub>)"
    if run.spec.use_distance:
        weight_html = _mark_ours(f"{weights.sum():.3g} × softmax<sub>j</sub>") + " R<sub>ij</sub>"
    html = f"A<sub>ij</sub> = {weight_html} in the top {len(weights)}, else 0"
    if run.spec.get(RunSpec.keep_input_edges, False):
        html += f", {_mark_ours('+ the input edges')}"
    return FilledEquation(html, ["j", "top k", "score R", "weight A"], rows, _describe_missed_rows(terms))


def _describe_missed_rows(terms: ScoreTerms) -> str:
    """Return a sentence if a row outside the top k has a higher score than one inside, beyond rounding."""
    threshold = terms.score[terms.selected_mask].min() + 1e-3
    if not (terms.score[~terms.selected_mask] > threshold).any():
        return ""
    return "On large data the neighbour search is approximate: it missed a row with a higher score."


def fill_output_equation(run: Run, snapshot: Snapshot, module: int, row: int) -> FilledEquation:
    terms = run.analyze(snapshot, compute_output_terms, module, row)
    alpha, products = terms.teleport_probability, terms.coefficients * terms.messages
    shown, omitted = split_top_sources(terms.coefficients, terms.sources == row, _MAX_SOURCES + 1)
    rows = [
        [
            _format_name(run, source) + (" (itself)" if source == row else ""),
            *_format_numbers(terms.coefficients[index], terms.messages[index], products[index]),
        ]
        for index, source in zip(shown, terms.sources[shown], strict=True)
    ]
    if len(omitted):
        coefficient_sum, product_sum = _format_numbers(
            terms.coefficients[omitted].sum(), products[omitted].sum()
        )
        rows.append([f"{len(omitted):,} more", f"Σ {coefficient_sum}", "", product_sum])
    html = "Σ<sub>j</sub> Â<sub>ij</sub> m<sub>j</sub>"
    if alpha:
        html = f"{_mark_ours('(1 − α)')} {html} {_mark_ours('+ α h<sub>i</sub> W₁')}"
        rows.append(["+ teleport (ours)", *_format_numbers(alpha, terms.root_message, terms.teleport_term)])
    html += " + b₁"
    rows.append(["+ bias", "", "", *_format_numbers(terms.bias)])
    if run.spec.use_label_vote:
        html += f" {_mark_ours('+ β vote<sub>i</sub>')}"
        rows.append(["+ label vote (ours)", "", "", *_format_numbers(terms.vote_term)])
    rows.append(
        [
            f"= z, {_describe_output(run, terms.channel)}",
            "",
            "",
            *_format_numbers(terms.module_outputs[module]),
        ]
    )
    html += "<br>m<sub>j</sub> = h<sub>j</sub> W₁"
    if terms.num_hops > 1:
        html += f" {_mark_ours(f'after {terms.num_hops - 1} such hops')}"
    propagation = f"({_mark_ours('(1 − α)')} Â {_mark_ours('+ α I')})" if alpha else "Â"
    html += f"<br>H = ReLU({propagation} X̃ W₀ + b₀)"
    note = "Â is A with self-loops, normalised by degree."
    if run.spec.use_label_vote:
        note += " The vote is the weighted mean of the neighbours' centred training labels."
    header = ["j", "(1 − α) Â" if alpha else "Â", "× m", "= term"]
    return FilledEquation(f"z<sub>i</sub> = {html}", header, rows, note)


def fill_fusion_equation(run: Run, snapshot: Snapshot, module: int, row: int) -> FilledEquation:
    terms, weights = (
        run.analyze(snapshot, compute_output_terms, module, row),
        get_record(snapshot).fusion_weights,
    )
    rows = [
        [f"sub-module {number}", *_format_numbers(weight, output, weight * output)]
        for number, (weight, output) in enumerate(zip(weights, terms.module_outputs, strict=True), start=1)
    ]
    rows.append(
        [f"= z, {_describe_output(run, terms.channel)}", "", "", *_format_numbers(terms.fused_output)]
    )
    output = snapshot.outputs[row, terms.channel]
    note = f"After the softmax: {output:.0%}." if run.data.classes else f"In the label's unit: {output:.4g}."
    weight_html = _mark_ours("mean attention to m") if run.spec.attention else "1 / M"
    html = f"z<sub>i</sub> = Σ<sub>m</sub> w<sub>m</sub> z<sub>mi</sub>, &ensp;w<sub>m</sub> = {weight_html}"
    return FilledEquation(html, ["m", "w", "× z", "= term"], rows, note, is_per_module=False)


def _mark_ours(html: str) -> str:
    return f'<mark title="Our addition, not in the paper">{html}</mark>'


def _describe_output(run: Run, channel: int) -> str:
    return truncate_text(run.data.classes[channel], _NAME_LENGTH) if run.data.classes else "standardised"


def _format_name(run: Run, row: int) -> str:
    return truncate_text(run.data.display_names[row], _NAME_LENGTH)


def _format_mark(is_selected: bool) -> str:
    return "✓" if is_selected else "✗"


def _format_numbers(*values: float) -> list[str]:
    return [f"{value:z.3f}" if value else "0" for value in values]
