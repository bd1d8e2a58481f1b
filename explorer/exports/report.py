"""A self-contained HTML report of a run's data, settings and results."""

from pkgutil import resolve_name
from typing import Any

from jinja2 import Environment
from plotly.graph_objects import Figure

from explorer.analysis.baselines import evaluate_baselines
from explorer.analysis.cross_validation import CrossValidatedRun
from explorer.analysis.data_summary import describe_dataset
from explorer.config import SETTINGS
from explorer.exports import cross_validation
from explorer.exports.selection import build_evidence_table, describe_evidence, group_columns
from explorer.exports.tables import build_selection_table
from explorer.training.classification_metrics import Evaluation
from explorer.training.confidence import compute_test_interval
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import charts, class_charts, palette
from explorer.visualization.formatting import format_interval, format_score, get_metric_label
from explorer.visualization.pyvis_diagram import render_diagram_html
from explorer.visualization.result_charts import (
    plot_confusion_matrix,
    plot_learning_curves,
    plot_predicted_vs_true,
)
from explorer.visualization.scene import Scene

_MAX_BARS = 40
_MAX_LISTED_COLUMNS = 5  # in a sentence; the tables list more
_TEMPLATE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{{ title }}</title>
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:">
<style>body { font: 15px/1.5 sans-serif; max-width: 920px; margin: 2em auto; padding: 0 1em; color: #22262f }
td, th { padding: 2px 24px 2px 0; text-align: left }
.columns { max-height: 420px; overflow: auto }
 iframe { width: 100%; height: 620px; border: 1px solid #ddd }
i { display: inline-block; width: 12px; height: 12px; margin: 0 4px 0 14px; border-radius: 6px }
i.square, i.ramp { border-radius: 0 } i.ring { mask: radial-gradient(transparent 3px, #000 3.5px) }
i.line, i.dashed { width: 18px; height: 3px; vertical-align: middle }
i.dashed { mask: repeating-linear-gradient(90deg, #000 0 4px, transparent 4px 7px) }</style>
<h1>{{ title }}</h1>
<p>{{ description }}.
{% if is_pretrained %}The figures are those of the trained module's own weights.{% else %}
The figures are those of epoch {{ epoch }}{{ ", the best on validation data" if is_best }}.{% endif %}</p>
{% if verdict %}<p><b>{{ verdict.text }}</b></p>{% endif %}
{% if folds %}<h2>Cross-validation</h2><p><b>{{ folds.pooled }}.</b> {{ folds.scores }}</p>
<table>{% if folds.baselines %}<tr><th>Baseline on the same folds<th>Mean {{ metric }}{% endif %}
{% for name, score in folds.baselines.items() %}<tr><td>{{ name }}<td>{{ score }}{% endfor %}</table>
<p>{{ folds.frequency }}</p><p><small>{{ folds.method }} The sections below describe the exported model,
which is trained on a single split.</small></p>{% endif %}
<h2>Test {{ metric }}</h2>
<table>{% for name, score in scores.items() %}<tr><td>{{ name }}<td>{{ score }}{% endfor %}</table>
{% if class_rows %}<h2>Classes</h2><p>{{ threshold }}</p><table>
<tr>{% for cell in class_header %}<th>{{ cell }}{% endfor %}{% for row in class_rows %}
<tr>{% for cell in row %}<td>{{ cell }}{% endfor %}{% endfor %}</table>{% endif %}
{% if selection %}<h2>Dropped columns</h2><p>{{ selection }}</p>{% endif %}
{% for group in column_groups %}<h3>{{ group.title }} ({{ group.column_count }})</h3>
<div class="columns"><table>{% for row in group.rows %}{% set tag = "th" if loop.first else "td" %}
<tr>{% for cell in row %}<{{ tag }}>{{ cell }}{% endfor %}{% endfor %}</table></div>
{% if group.column_count >= group.rows | length %}
<p>These are the first {{ group.rows | length - 1 }}; selection.csv lists all.</p>{% endif %}{% endfor %}
{% if column_groups %}<p><small>{{ evidence_legend }}</small></p>{% endif %}
{% for heading, figure in figures.items() %}<h2>{{ heading }}</h2>{{ figure | safe }}{% endfor %}
<h2>{{ scene.title }}</h2>
<iframe title="The graph" sandbox="allow-scripts" srcdoc="{{ diagram }}"></iframe>
<p>{% for entry in scene.legend if entry.marker != "cross" %}
<i class="{{ entry.marker }}"
  style="background: linear-gradient(90deg, {{ entry.color }}, {{ entry.color[-7:] }})"></i>{{ entry.label }}
{% endfor %}</p>
{% if notes %}<h2>How the data was read</h2>
<ul>{% for note in notes %}<li>{{ "Warning: " if note.is_warning }}{{ note.text }}{% endfor %}</ul>{% endif %}
<h2>Settings</h2>
<p>{% for name, value in settings.items() %}{{ name }}={{ value }} {% endfor %}</p>
</html>"""


def render_report(run: Run, snapshot: Snapshot, scene: Scene) -> str:
    spec, model_label = run.spec, run.spec.model_info.label
    scores = {model_label: (run.scores[snapshot.epoch].test, compute_test_interval(run.data, spec, snapshot))}
    if not run.data.held_out_pairs:  # the baselines predict labels, so they cannot score node pairs
        baselines = run.execute(evaluate_baselines, run.data, Evaluation.from_spec(spec))
        scores |= {name: (result.score, result.interval) for name, result in baselines.items()}
    has_classes = spec.task_info.predicts_labels and run.data.classes
    figures = {
        heading: figure.to_html(
            full_html=False, include_plotlyjs=index == 0, config={"displayModeBar": False}, validate=False
        )
        for index, (heading, figure) in enumerate(_build_figures(run, snapshot).items())
    }
    settings = {key: SETTINGS[key].format(value) for key, value in spec.settings}
    column_groups = []
    if spec.model_info.selects_features:
        column_groups = group_columns(run, build_evidence_table(run, snapshot))
    template = Environment(autoescape=True).from_string(_TEMPLATE)
    return template.render(
        title=f"{model_label} on {run.data.name}",
        description=describe_dataset(run.data if run.dataset.generator else run.dataset),
        epoch=snapshot.epoch,
        is_pretrained=spec.is_pretrained,
        is_best=run.is_finished and snapshot.epoch == run.best_epoch,
        metric=get_metric_label(run),
        scores={
            name: format_score(run, score) + format_interval(run, interval)
            for name, (score, interval) in scores.items()
        },
        class_header=class_charts.CLASS_TABLE_HEADER,
        class_rows=class_charts.build_class_rows(run.data, snapshot, snapshot.threshold)
        if has_classes
        else [],
        threshold=class_charts.describe_threshold(run.data, snapshot) if snapshot.threshold else "",
        verdict=run.get_verdict(snapshot),
        folds=_describe_folds(run) if isinstance(run, CrossValidatedRun) else None,
        selection=describe_selection(run, snapshot, _MAX_LISTED_COLUMNS),
        column_groups=column_groups,
        evidence_legend=describe_evidence(run),
        figures=figures,
        scene=scene,
        diagram=render_diagram_html(scene),
        notes=run.data.messages,  # without their command-line hints
        settings={"task": spec.task, "seed": spec.seed} | settings,
    )


def describe_selection(run: Run, snapshot: Snapshot, max_names: int) -> str:
    """Return the text of the model's `selection_summary_hook`, or "" if it has none."""
    hook = run.spec.model_info.selection_summary_hook
    return resolve_name(hook)(run, snapshot, max_names) if hook else ""


def _describe_folds(run: CrossValidatedRun) -> dict[str, Any]:
    return {
        "pooled": cross_validation.describe_pooled_score(run),
        "scores": cross_validation.describe_fold_scores(run),
        "baselines": {name: format_score(run, score) for name, score in run.compute_fold_baselines().items()},
        "frequency": cross_validation.describe_selection_frequency(run, _MAX_LISTED_COLUMNS),
        "method": cross_validation.METHOD_NOTE,
    }


def _build_figures(run: Run, snapshot: Snapshot) -> dict[str, Figure]:
    """Return heading → figure."""
    figures = {}
    if run.spec.model_info.selects_features and not run.get_selection_warning(snapshot):
        figures["Column weights"] = _plot_column_weights(run, snapshot)
    if not run.spec.is_pretrained:
        figures["Training"] = plot_learning_curves(run, [], snapshot.epoch, height=280)
    if run.spec.task_info.predicts_labels:
        plot = plot_confusion_matrix if run.data.classes else plot_predicted_vs_true
        figures["Test predictions"] = plot(run.data, snapshot, 320)
        if class_charts.has_binary_curves(run.data):
            threshold = class_charts.get_binary_threshold(run.data, snapshot)
            curves = class_charts.plot_binary_curves(run.data, snapshot, threshold, 280)
            figures["ROC curve"], figures["Precision-recall curve"] = curves
    return figures


def _plot_column_weights(run: Run, snapshot: Snapshot) -> Figure:
    table = build_selection_table(run, snapshot)[:_MAX_BARS]
    weights = table["weight"].to_numpy()
    trace = {"type": "bar", "orientation": "h", "x": weights, "marker": {"color": palette.MODEL}}
    yaxis = charts.build_category_axis(list(table["column"]), autorange="reversed")
    return charts.build_figure([trace], "weight", height=70 + 20 * len(table), yaxis=yaxis)
