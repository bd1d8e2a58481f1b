"""A directed upload keeps its direction on the pages."""

from playwright.sync_api import expect

from tests.browser.test_data import upload_file

GRAPH = "".join(
    [
        "graph [\ndirected 1\n",
        *(f'node [ id {node} size {node * 7 % 11}.5 class "{"ab"[node % 2]}" ]\n' for node in range(20)),
        *(f"edge [ source {node} target {(node + step) % 20} ]\n" for node in range(20) for step in (1, 4)),
        "]\n",
    ]
)


def test_directed_upload_is_drawn_with_arrows_and_link_prediction_warns(app):
    app.open("data")
    upload_file(app, "A table or a graph", "ring.gml", GRAPH.encode())
    expect(app.main).to_contain_text("40 edges")
    app.select_option("Edges are", "Directed")
    expect(app.main).to_contain_text("40 directed edges")
    query = f"data={app.parameters['data']}&epochs=5&node=10"
    app.open(f"message-passing?{query}").wait_until_finished()
    expect(app.caption).to_contain_text("is 6 of 20 nodes")
    assert app.get_panes()[0]["directed"]
    app.open(f"links?{query}")
    expect(app.main).to_contain_text("treats the graph as undirected")
