import re
from functools import cache
from pathlib import Path

import networkx as nx
import pytest

from explorer.app.paths import ASSETS_DIRECTORY
from explorer.app.run_links import resolve_run
from explorer.config import InputError
from explorer.panels.lessons.analysis import MEASURES
from explorer.panels.lessons.loader import load_lessons
from explorer.training.run import train_in_process

BUILTIN_LESSONS = load_lessons(ASSETS_DIRECTORY / "lessons")
TEACHING_DOC_PATH = Path(__file__).parents[3] / "docs" / "teaching.md"
MINIMAL_FIELDS = {
    "title": '"Mine"',
    "question": '"Why?"',
    "link": '"http://teacher.example:8501/gcn?data=karate&epochs=5"',
    "look": '"Here."',
    "answer": '"{test} at depth {layers}, {flat.test} at {flat.layers}; evenness {evenness}."',
    "runs": "{ flat = { layers = 1 } }",
}
train_cached = cache(train_in_process)


def evaluate_lesson(lesson, **overrides):
    dataset, spec = resolve_run({**lesson.parameters, **overrides})
    runs = {
        name: train_cached(dataset, run_spec) for name, run_spec in lesson.create_specs(dataset, spec).items()
    }
    return lesson.evaluate_answer(runs, runs[""].data.index_by_id.get(lesson.parameters.get("node"), 0)), runs


def write_and_load_lesson(directory, **overrides):
    lines = [f"{name} = {text}" for name, text in (MINIMAL_FIELDS | overrides).items() if text]
    (directory / "mine.toml").write_text("\r\n".join(lines), encoding="utf-8-sig")  # as Notepad saves it
    return load_lessons(directory)["mine"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", BUILTIN_LESSONS)
def test_builtin_lesson_claims_hold(name, seed):
    answer, _ = evaluate_lesson(BUILTIN_LESSONS[name], seed=seed)
    assert BUILTIN_LESSONS[name].claims and answer.claims_hold, answer.text
    assert "–" not in answer.text


def test_claim_fails_when_settings_contradict_it():
    assert not evaluate_lesson(BUILTIN_LESSONS["4-heterophily"], homophily=1)[0].claims_hold


def test_hops_lesson_counts_receptive_field_under_max_aggregation():
    answer, _ = evaluate_lesson(BUILTIN_LESSONS["1-hops"], aggregate="max", hidden=2, layers=3)
    expected = len(nx.ego_graph(nx.karate_club_graph(), 16, 3))
    assert f"is {expected} of the 34" in answer.text and f"three layers reach {expected}." in answer.text
    assert int(re.search(r"(\d+) of them influence", answer.text)[1]) < expected


def test_oversmoothing_claim_fails_when_weights_collapse():
    assert not evaluate_lesson(BUILTIN_LESSONS["3-oversmoothing"], weight_decay=0.0005)[0].claims_hold


def test_answer_quotes_values_of_runs(tmp_path):
    answer, runs = evaluate_lesson(write_and_load_lesson(tmp_path))
    assert answer.text == f"{runs[''].test:.1%} at depth 2, {runs['flat'].test:.1%} at 1; evenness –."


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        ("layers <= 2", True),
        ("layers < 2", False),
        ("layers >= 2 * flat.layers", True),
        ("layers > 2 * flat.layers - 0.5", True),
        ("layers > flat.layers + 1", False),
        ("-1 < test", True),
        ("evenness >= 0", False),  # a GCN has no attention
    ],
)
def test_claim_is_parsed_and_evaluated(tmp_path, claim, expected):
    assert evaluate_lesson(write_and_load_lesson(tmp_path, claims=f'["{claim}"]'))[0].claims_hold == expected


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"question": ""}, "missing: question"),
        ({"question": "Why?"}, "line 2"),
        ({"qestion": '"Why?"'}, "Did you mean question?"),
        ({"title": "3"}, "title must be text"),
        ({"link": '"gnc?data=karate"'}, "no page called 'gnc'"),
        ({"link": '"gcn?data=grades.csv"'}, "no data set called"),
        ({"link": '"gcn?layers=99"'}, "layers must be"),
        ({"link": '"gcn?layer=2"'}, "Did you mean layers?"),
        ({"answer": '"{tset}"'}, "Did you mean test?"),
        ({"answer": '"{test.__class__}"'}, "not under"),
        ({"claims": '["test"]'}, "must compare two terms"),
        ({"claims": '["0 < test < 1"]'}, "must compare two terms"),
        ({"claims": '["abs(test) > 0"]'}, "must compare two terms"),
        ({"runs": "{ flat = 1 }"}, "must be written like this"),
        ({"runs": '{ flat = { model = "cnn" } }'}, "no model called 'cnn'"),
    ],
)
def test_invalid_lesson_error_names_file_and_cause(tmp_path, overrides, message):
    with pytest.raises(InputError, match=r"mine\.toml") as error_info:
        write_and_load_lesson(tmp_path, **overrides)
    assert message in str(error_info.value)


def test_documented_example_holds_and_every_measure_is_documented(tmp_path):
    doc_text = TEACHING_DOC_PATH.read_text(encoding="utf-8")
    (tmp_path / "example.toml").write_text(doc_text.split("```toml")[1].split("```")[0], encoding="utf-8")
    assert evaluate_lesson(load_lessons(tmp_path)["example"])[0].claims_hold
    assert [name for name in MEASURES if f"`{name}`" not in doc_text] == []
