"""A binary classifier's curves, threshold slider and confidence interval."""

from playwright.sync_api import expect


def test_threshold_slider_previews_without_changing_the_result(app):
    app.open("?data=cancer&model=mlp&metric=balanced_accuracy&epochs=20").wait_until_finished()
    page, result = app.page, app.page.locator("p", has_text="Test balanced accuracy")
    expect(result).to_contain_text("95% CI")
    expect(page.get_by_text("chosen on validation data")).to_be_visible()
    all_metrics = page.locator("p", has_text="All metrics")
    result_text, metrics_text = result.inner_text(), all_metrics.inner_text()
    assert result.locator("b").inner_text().removeprefix("Test ") in metrics_text

    page.get_by_role("slider", name="Decision threshold").press("End")
    expect(all_metrics).not_to_have_text(metrics_text)
    assert app.parameters["show_threshold"] == "1.0"
    preview_text = all_metrics.inner_text()
    page.reload()
    expect(all_metrics).to_have_text(preview_text)
    expect(result).to_have_text(result_text)
