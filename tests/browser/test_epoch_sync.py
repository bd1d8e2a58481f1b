"""The canvas and the panels show one epoch, or else the panels are dimmed."""

import re

from playwright.sync_api import expect

# Samples every animation frame until playback ends: [canvas epoch, side panel's epoch, whether it is dimmed].
SAMPLE_EPOCHS_SCRIPT = """async root => {
  const samples = [];
  while (root.dataset.playback !== "ended") {
    await new Promise(requestAnimationFrame);
    const panelEpoch = document.body.textContent.match(/Test nodes at epoch (\\d+)/)?.[1];
    const isRerunning = document.querySelector("[data-test-script-state=running]");
    const isDimmed = document.body.classList.contains("gnn-panels-lag");
    if (panelEpoch && !isRerunning) samples.push([root.dataset.epoch, panelEpoch, isDimmed]);
  }
  return samples;
}"""


def test_panels_are_dimmed_while_they_lag_and_revisited_run_does_not_replay(app):
    app.open("?data=karate&epochs=50")
    expect(app.canvas).to_have_attribute("data-playback", "playing")
    samples = app.canvas.evaluate(SAMPLE_EPOCHS_SCRIPT)
    assert {is_dimmed for epoch, panel_epoch, is_dimmed in samples if epoch != panel_epoch} == {True}
    best_epoch = app.get_canvas_attribute("epoch")
    expect(app.main).to_contain_text(f"Test nodes at epoch {best_epoch}")
    expect(app.page.locator("body")).not_to_have_class(re.compile("gnn-panels-lag"))

    app.move_slider("Layers")
    with app.expect_new_run():
        app.page.go_back()
    assert [app.get_canvas_attribute(name) for name in ("playback", "epoch")] == ["ended", best_epoch]


def test_feature_ablation_completes_paused_run(app):
    app.open("gl-gnn?data=wine&noise_features=4&epochs=300")  # must outlast the click on Pause
    expect(app.canvas).to_have_attribute("data-run", re.compile("."))
    app.canvas.get_by_role("button", name="Pause").click()
    expect(app.main).to_contain_text("Paused. Epoch")
    paused_epoch = app.get_canvas_attribute("epoch")
    app.main.get_by_role("radio", name="Feature ablation").click()
    expect(app.main).to_contain_text("Retrained on the same split")
    expect(app.main).to_contain_text("the best on validation data")
    expect(app.canvas.locator(".readout")).not_to_contain_text("training")
    assert app.get_canvas_attribute("epoch") == paused_epoch
