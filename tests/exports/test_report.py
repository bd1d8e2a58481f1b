import re

import numpy as np
import pandas as pd
import pytest

import explorer
from explorer.exports.catalog import build_default_scene
from explorer.exports.report import render_report


def test_report_names_no_command_line_flag():
    table = pd.DataFrame(
        {"x": np.sin(range(60)) + [0, 5] * 30, "z": np.cos(range(60)), "label": ["a", "b"] * 30}
    )
    with pytest.warns(explorer.DataWarning, match="can be read off"):
        run = explorer.train(table, "glgnn", epochs=15)
    snapshot = run.get_snapshot()
    report = render_report(run, snapshot, build_default_scene(run, snapshot))
    text = re.sub(r'<script.*?</script>|srcdoc="[^"]*"', "", report, flags=re.DOTALL)

    message = next(message for message in run.data.messages if "--label" in str(message))
    assert message.text in text
    assert "its stability is unknown" in text
    assert not re.findall(r"--[a-z]+", text)
