"""Generates a Python script that reproduces a run."""

from dataclasses import fields

from explorer.analysis.cross_validation import CrossValidatedRun
from explorer.data.datasets.registry import BUILTIN_DATASETS
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.source_tables import SourceTables
from explorer.training.run import Run


def can_reproduce(run: Run) -> bool:
    """Return whether a script can load the run's data and model: neither in-memory data nor a user's code."""
    if run.spec.model_info.is_user_code:
        return False
    source_tables = run.dataset.source_tables
    return source_tables.is_reproducible if source_tables else run.dataset.name in BUILTIN_DATASETS


def render_script(run: Run) -> str:
    """Return the script. Every value is written with `repr`, so that user text cannot inject code."""
    source_tables, spec = run.dataset.source_tables, run.spec
    lines = ['"""Reproduces a run. Every setting is explicit, because defaults may change."""', ""]
    if source_tables:
        lines += ["from pathlib import Path", "", "import explorer", ""]
        lines += ["directory = Path(__file__).parent  # relative file names are resolved from here"]
        lines += _format_call("data = explorer.load", _format_load_arguments(source_tables))
    else:
        lines += ["import explorer", "", f"data = explorer.load({run.dataset.name!r})"]
    keywords = {"model": spec.model, "task": spec.task, "seed": spec.seed, **spec.values}
    arguments = ["data", *(f"{key}={value!r}" for key, value in keywords.items())]
    if isinstance(run, CrossValidatedRun):
        lines += _format_call("run = explorer.cross_validate", [*arguments, f"folds={len(run.fold_runs)}"])
        lines.append('print(f"cross-validated {run.metric}: {run.score}")')
    else:
        lines += _format_call("run = explorer.train", arguments)
    return "\n".join([*lines, 'print(f"test {run.metric}: {run.test}")', ""])


def _format_load_arguments(source_tables: SourceTables) -> list[str]:
    arguments = [
        f"{keyword}directory / {file_name!r}"
        for keyword, file_name in zip(("", "edges="), source_tables.files, strict=False)
    ]
    # The fields of ReaderOptions are the keywords of `explorer.load`.
    for option in fields(ReaderOptions):
        if (value := getattr(source_tables.options, option.name)) != option.default:
            arguments.append(f"{option.name}={value!r}")
    return arguments


def _format_call(callee: str, arguments: list[str]) -> list[str]:
    return [f"{callee}(", *(f"    {argument}," for argument in arguments), ")"]
