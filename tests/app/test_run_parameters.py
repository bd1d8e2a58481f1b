import pytest

from explorer.app.run_parameters import RunParameters, parse_run_parameters
from explorer.config import InputError

VALID_PARAMETERS = {
    "data": "karate",
    "model": "gat",
    "seed": "4",
    "heads": "2",
    "node": "7",
    "show_layer": "1",
}
EXPECTED = RunParameters(model="gat", task=None, seed=4, settings={"heads": 2})


def test_parse_run_parameters_converts_values():
    assert parse_run_parameters(VALID_PARAMETERS) == EXPECTED


@pytest.mark.parametrize(("name", "text"), [("layers", "99"), ("task", "nodes"), ("laeyrs", "2")])
def test_parse_run_parameters_raises_or_reports_invalid_parameter(name, text):
    parameters, errors = VALID_PARAMETERS | {name: text}, {}
    with pytest.raises(InputError) as exception_info:
        parse_run_parameters(parameters)
    assert parse_run_parameters(parameters, on_error=errors.__setitem__) == EXPECTED
    assert errors == {name: str(exception_info.value)}
