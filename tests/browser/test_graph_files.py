"""Uploads of an adjacency matrix, an npz archive and a bipartite edge list."""

from playwright.sync_api import expect

from tests.browser.test_data import upload_file
from tests.data.readers.test_adjacency import ASYMMETRIC, FEATURES, format_bare, pack_arrays
from tests.data.readers.test_bipartite import build_edges


def test_graph_file_uploads_and_their_options(app):
    app.open("data")
    upload_file(app, "A table or a graph", "matrix.csv", format_bare(ASYMMETRIC).encode())
    expect(app.main).to_contain_text("could be an adjacency matrix or a table. Use “Each row is”")
    app.select_option("Each row is", "A row of an adjacency matrix")
    expect(app.main).to_contain_text("adjacency matrix of 5 nodes")

    app.open("data")
    archive = pack_arrays(x=FEATURES, y=[0, 1, 0, 1, 1], edge_index=[[0, 1, 2], [1, 2, 3]])
    upload_file(app, "A table or a graph", "graph.npz", archive)
    expect(app.main).to_contain_text("3 edges")

    app.open("data")
    edge_list = build_edges("pilot", "glider").to_csv(index=False).encode()
    upload_file(app, "A table or a graph", "flights.csv", edge_list)
    expect(app.main).to_contain_text("Use “Sources and targets are”")
    app.select_option("Sources and targets are", "Two kinds (bipartite)")
    expect(app.main).to_contain_text("20 nodes of “pilot” and 10 nodes of “glider”")
    app.open(f"links?data={app.parameters['data']}&epochs=5").wait_until_finished()
    expect(app.main).to_contain_text("degree product")
