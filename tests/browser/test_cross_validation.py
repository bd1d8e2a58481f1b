from playwright.sync_api import expect


def test_small_test_split_offers_cross_validation(app):
    app.open("gl-gnn?data=moons&size=60&epochs=20")
    expect(app.main).to_contain_text("test rows is unreliable")
    app.page.get_by_role("button", name="Cross-validate").press("Enter")
    expect(app.main).to_contain_text("5-fold cross-validated accuracy")
    assert app.parameters["show_folds"] == "5"
    app.page.get_by_role("button", name="Fold details").press("Enter")
    expect(app.page.get_by_text("On 60 out-of-fold rows")).to_be_visible()
    app.page.keyboard.press("Escape")
    app.page.get_by_role("button", name="Export").press("Enter")
    expect(app.page.get_by_text("Out-of-fold predictions", exact=True)).to_be_visible()


def test_retraining_views_start_no_sweep_without_a_selection(app):
    for view in ("sure", "check"):
        for setting, message in (
            ("shuffle_labels=true", "No features are listed"),
            ("preset=plain", "nothing to retrain"),
        ):
            app.open(f"gl-gnn?data=wine&epochs=20&show_below={view}&{setting}")
            expect(app.main).to_contain_text(message)
            expect(app.page.get_by_role("progressbar")).to_have_count(0)
