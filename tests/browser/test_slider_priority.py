def test_slider_starts_a_run_with_and_without_the_canvas_route(app):
    app.open("?data=karate&layers=2").wait_until_finished()
    with app.page.expect_request("**/explorer/next-run/**") as request_info:
        app.move_slider("Layers")
    assert app.parameters["layers"] == "3"
    assert app.page.request.get(request_info.value.url).json()["run"] == app.get_canvas_attribute("run")

    app.page.route("**/explorer/next-run/**", lambda route: route.abort())
    app.move_slider("Layers")
    assert app.parameters["layers"] == "4"
    with app.expect_new_run():
        app.page.go_back()
    app.expect_slider_value("Layers", 3)
