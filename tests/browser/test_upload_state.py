"""The data page keeps the user's work across uploads, errors, navigation, reload and Back."""

from playwright.sync_api import expect

from tests.browser.test_data import upload_file

NODES = "id,zip,size,ward,label\n" + "".join(
    f"n{row},{(75001, 90210, 10115)[row % 3]},{row * 7 % 11}.5,{'xy'[row // 4 % 2]},{'ab'[row % 2]}\n"
    for row in range(30)
)
DATA_LABEL, EDGE_LABEL = "A table or a graph", "Edges between its rows"


def upload_edges(app, edge_count):
    rows = "".join(f"n{row},n{row + 1}\n" for row in range(edge_count))
    upload_file(app, EDGE_LABEL, "edges.csv", f"source,target\n{rows}".encode())
    expect_corrected_data(app, f"30 nodes, {edge_count} edges")


def expect_corrected_data(app, counts):
    expect(app.main).to_contain_text(f"nodes.csv: {counts}")
    expect(app.main).to_contain_text("label “ward”")
    expect(app.main.get_by_role("row").filter(has_text="zip")).to_contain_text("3 categories")
    expect(app.page.get_by_role("button", name="Train any model")).to_be_visible()


def type_option(app, label, text):
    app.page.get_by_role("combobox", name=label).click()
    app.page.keyboard.press("ControlOrMeta+a")
    app.page.keyboard.type(text)
    app.page.get_by_role("option", name=text, exact=True).click()


def test_roles_and_table_survive_new_edges_navigation_and_rejected_files(app):
    upload_file(app.open("data"), DATA_LABEL, "nodes.csv", NODES.encode())
    expect(app.main).to_contain_text("label “label”")
    type_option(app, "Label", "ward")
    expect(app.main).to_contain_text("label “ward”")
    type_option(app, "Categorical", "zip")
    expect_corrected_data(app, "30 rows")
    upload_edges(app, 20)

    app.page.get_by_role("button", name="Train any model").click()
    expect(app.canvas).to_be_visible()
    app.page.go_back()
    expect_corrected_data(app, "30 nodes, 20 edges")
    upload_edges(app, 21)
    app.page.reload()
    expect_corrected_data(app, "30 nodes, 21 edges")
    app.select_option("Edges are", "Directed")
    expect_corrected_data(app, "30 nodes, 21 directed edges")
    app.page.get_by_role("button", name="Remove the edges of edges.csv").press("Enter")
    expect_corrected_data(app, "30 rows")
    upload_edges(app, 22)

    for label, content, message in [
        (DATA_LABEL, b"a,b,label\n1,2,x\n3,4,5,y\n", "bad.csv, row 3"),
        (DATA_LABEL, b"id,size,label\nn1,1,x\nn1,2,y\n", "Ids must be unique"),
        (EDGE_LABEL, b"source,target\nu,v\n", "No edge of bad.csv"),
    ]:
        upload_file(app, label, "bad.csv", content)
        expect(app.page.get_by_role("alert")).to_contain_text(message)
        expect(app.main).to_contain_text("nodes.csv: 30 nodes, 22 edges")
        expect(app.page.get_by_role("button", name="Train any model")).to_be_visible()
        app.page.get_by_role("button", name="Dismiss").press("Enter")
        expect(app.main).not_to_contain_text("bad.csv")
        expect_corrected_data(app, "30 nodes, 22 edges")

    app.page.reload()
    expect_corrected_data(app, "30 nodes, 22 edges")
    upload_file(app, DATA_LABEL, "nodes.csv", f"{NODES}n30,75001,1.5,x,a\n".encode())
    expect_corrected_data(app, "31 nodes, 22 edges")
