from playwright.sync_api import expect

import explorer


def test_explanation_panel_matches_library_and_follows_url(app):
    run, panel = explorer.train("houses", layers=3, epochs=50), app.page.locator(".st-key-explanation")
    app.open("?data=houses&layers=3&epochs=50").wait_until_finished()
    expect(app.main).to_contain_text(f"Test nodes at epoch {run.best_epoch}")
    error_button = app.page.locator(".st-key-worst-errors button").first
    node = error_button.inner_text().partition(":")[0]
    error_button.click()

    expected = explorer.explain_prediction(run, node=node)
    expect(panel).to_contain_text(f"Why node {node} as {expected.label}")
    for probability in expected.fidelity:
        expect(panel).to_contain_text(f"{probability:.1%}")
    expect(panel).to_contain_text("Ground truth:")
    app.page.wait_for_function(
        "document.querySelector('[data-testid=stage]').canvas.panes.at(-1).scene.title.startsWith('Why')"
    )
    assert {node, *expected.top_edges.source} <= set(app.get_panes()[1]["ids"])

    true_class = run.data.classes[run.data.labels[int(node)]]
    app.select_option("Class", f"Class {true_class}")
    expect(panel).to_contain_text(f"Why node {node} as {true_class}")
    epoch = app.drag_timeline(0.2)
    expect(panel).to_contain_text(f"at epoch {epoch}")
    app.page.reload()
    expect(panel).to_contain_text(f"Why node {node} as {true_class}, at epoch {epoch}")

    app.page.get_by_role("radio", name="Results").click()
    expect(panel).to_have_count(0)
    error_button.click()
    expect(panel).to_be_visible()
