"""The parts of GraphML, GEXF, GML and node-link JSON that are easy to lose, and a conservation property."""

import json
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explorer.config import InputError


def list_edges(dataset):
    weights = [1] * dataset.num_edges if dataset.edge_weights is None else dataset.edge_weights.tolist()
    pairs = [(dataset.ids[u], dataset.ids[v]) for u, v in dataset.edge_index.T]
    return dict(zip(pairs, weights, strict=True))


def get_node_columns(dataset):
    return {name: cells.to_pylist() for name, cells in dataset.source_tables.nodes.columns.items()}


def format_graphml(body, keys="", direction="undirected"):
    return f'<graphml>{keys}<graph edgedefault="{direction}">{body}</graph></graphml>'


def format_gexf(attributes, nodes, edges="", namespace="http://gexf.net/1.3"):
    body = f'<attributes class="node">{attributes}</attributes><nodes>{nodes}</nodes><edges>{edges}</edges>'
    return f'<gexf xmlns="{namespace}"><graph>{body}</graph></gexf>'


def format_gexf_nodes(values):
    node = '<node id="{0}" label="N{0}"><attvalues><attvalue for="0" value="{1}"/></attvalues></node>'
    return format_items(node, enumerate(values))


def test_gml_reads_exponents_entities_lists_and_comments(load_content):
    text = """# a comment
    graph [ node [ id 1 label "a &amp; b # c&copy" p 1e-05 v 1 v 2 ] node [ id 2 label "d" p -2E+3 v 3 v 4 ]
    node [ id 3 label "e" p NaN graphics [ x 1 ] ] edge [ source 1 target 2 weight 5e-1 ] ]"""
    dataset = load_content(text, "g.gml")
    assert list_edges(dataset) == {("a & b # c&copy", "d"): 0.5}
    columns = get_node_columns(dataset)
    assert (columns["p"], columns["v 1"]) == (["1e-05", "-2000", None], ["2", "4", None])
    assert "Did not read 1 value of 1 node attribute: “graphics”." in dataset.notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("graph [ node [ id 1 ]", "ends inside a block"),
        ('graph [\nnode [ id 1 label "a ] ]', "line 2: expected a value"),
        ("graph [ node [ id 1 2 ] ]", "line 1: expected a key, not “2”"),
        ("graph [ node [ id 1 ] ] graph [ node [ id 1 ] ]", "one graph .* has 2"),
        ("graph [ node [ id 1 ] node [ id 1 ] ]", "Ids must be unique"),
    ],
)
def test_gml_rejects_malformed_files(load_content, text, message):
    with pytest.raises(InputError, match=message):
        load_content(text, "g.gml")


def test_graphml_reads_nested_graphs_and_counts_hyperedges(load_content):
    inner = '<graph><node id="b"/><node id="c"/><edge source="b" target="c"/></graph>'
    body = (
        f'<node id="a">{inner}</node><edge source="a" target="z"/><hyperedge><endpoint node="a"/></hyperedge>'
    )
    dataset = load_content(format_graphml(body), "g.graphml")
    assert list_edges(dataset) == {("a", "z"): 1, ("b", "c"): 1}
    assert [str(warning) for warning in dataset.warnings] == [
        "Warning: left out 1 hyperedge: an edge must join two nodes."
    ]
    assert "Added 1 node that only the edges name, such as “z”." in dataset.notes


@pytest.mark.parametrize(
    ("second_ids", "expected"),
    [("cd", [("a", "b"), ("c", "d")]), ("ab", [("graph 1:a", "graph 1:b"), ("graph 2:a", "graph 2:b")])],
)
def test_graphml_reads_every_graph(load_content, second_ids, expected):
    graph = '<graph><node id="{0}"/><node id="{1}"/><edge source="{0}" target="{1}"/></graph>'
    dataset = load_content(
        f"<graphml>{graph.format(*'ab')}{graph.format(*second_ids)}</graphml>", "g.graphml"
    )
    assert list(list_edges(dataset)) == expected and "2 graphs as one" in " ".join(dataset.notes)


@pytest.mark.parametrize("scope", ['for="all"', 'for="edge"', ""])
def test_graphml_applies_defaults(load_content, scope):
    keys = f'<key id="w" {scope} attr.name="weight" attr.type="int"><default>4</default></key>'
    body = '<edge source="a" target="b"><data key="w">3</data></edge><edge source="b" target="c"/>'
    assert list_edges(load_content(format_graphml(body, keys), "g.graphml")) == {("a", "b"): 3, ("b", "c"): 4}


@pytest.mark.parametrize(
    ("xml_ids", "expected"),
    [(("n0", "n1"), {"id": ["X", "Y"]}), (("a", "b"), {"id": ["a", "b"], "attribute id": ["X", "Y"]})],
)
def test_graphml_keeps_an_attribute_called_id(load_content, xml_ids, expected):
    body = '<node id="{0}"><data key="k">X</data></node><node id="{1}"><data key="k">Y</data></node>'
    body = (body + '<edge source="{0}" target="{1}"/>').format(*xml_ids)
    dataset = load_content(format_graphml(body, '<key id="k" for="node" attr.name="id"/>'), "g.graphml")
    assert get_node_columns(dataset) == expected and list(list_edges(dataset)) == [tuple(expected["id"])]


def test_graphml_undirected_edge_among_directed_ones_has_both_directions(load_content):
    text = format_graphml('<edge source="a" target="b" directed="true"/><edge source="b" target="c"/>')
    assert list(list_edges(load_content(text, "g.graphml"))) == [("a", "b"), ("b", "c")]
    directed = load_content(text, "g.graphml", directed=True)
    assert list(list_edges(directed)) == [("a", "b"), ("b", "c"), ("c", "b")]


def test_graphml_reads_yed_captions(load_content):
    node = '<node id="{0}"><data key="d"><y:Shape><y:NodeLabel>{1}</y:NodeLabel></y:Shape></data></node>'
    body = "".join(node.format(*item) for item in enumerate(["Ann", "Bo", "Cy"]))
    dataset = load_content(format_graphml(body, '<key id="d" yfiles.type="nodegraphics"/>'), "g.graphml")
    assert dataset.display_names == ["Ann", "Bo", "Cy"] and "“nodegraphics”" in " ".join(dataset.notes)


@pytest.mark.parametrize("name", ["g.graphml", "g.gexf"])
def test_xml_entity_declarations_are_refused(load_content, name):
    with pytest.raises(InputError, match="declares an XML entity"):
        load_content('<!DOCTYPE g [<!ENTITY a "text">]>' + format_graphml('<node id="&a;"/>'), name)


@pytest.mark.parametrize("namespace", ["http://gexf.net/1.2", "http://www.gexf.net/1.2draft", ""])
def test_gexf_keeps_both_the_caption_and_an_attribute_called_label(load_content, namespace):
    nodes = format_gexf_nodes(["up", "down", "up", "down"])
    text = format_gexf('<attribute id="0" title="label" type="string"/>', nodes, namespace=namespace)
    dataset = load_content(text, "g.gexf")
    assert (dataset.classes, dataset.display_names) == (["down", "up"], ["N0", "N1", "N2", "N3"])


def test_gexf_expands_numeric_lists(load_content):
    nodes = format_gexf_nodes(["[0.5, -1]", "1.5|2", "[2.5,3]"])
    dataset = load_content(
        format_gexf('<attribute id="0" title="v" type="listdouble"/>', nodes), "g.gexf", label=""
    )
    assert dataset.features.tolist() == [[0.5, -1], [1.5, 2], [2.5, 3]]


@pytest.mark.parametrize("word", ["unknown", "tall"])
def test_gexf_word_in_a_numeric_attribute_is_read_as_in_a_csv_file(load_content, word):
    values = [word, *range(30, 60)]
    text = format_gexf('<attribute id="0" title="v" type="long"/>', format_gexf_nodes(values))
    expected = load_content("v\n" + "\n".join(map(str, values)), label="", header=True)
    assert load_content(text, "g.gexf").features.tolist() == expected.features.tolist()


def test_gexf_counts_the_earlier_values_of_a_dynamic_attribute(load_content):
    values = "".join(f'<attvalue for="0" value="{value}" start="{value}"/>' for value in range(3))
    nodes = f'<node id="a"><attvalues>{values}</attvalues></node>'
    dataset = load_content(format_gexf('<attribute id="0" title="v" type="long"/>', nodes), "g.gexf")
    assert get_node_columns(dataset)["v"] == ["2"]
    assert "Did not read 2 values of 1 node attribute: “v”." in dataset.notes


def test_cell_limit_is_checked_before_defaults_are_copied(load_content):
    nodes, indices = '<node id="a"/>' * 20_000, list(zip(range(3000)))
    keys = format_items('<key id="{}" for="node"><default>1</default></key>', indices)
    attributes = format_items('<attribute id="{}"><default>1</default></attribute>', indices)
    for name, text in ("g.graphml", format_graphml(nodes, keys)), ("g.gexf", format_gexf(attributes, nodes)):
        with pytest.raises(InputError, match="has 60,000,000 cells"):
            load_content(text, name)


def test_node_link_reads_cytoscape_elements(load_content):
    nodes = [{"data": {"id": name, "mass": mass}} for name, mass in (("a", 1.5), ("b", 2.5))]
    edges = [{"data": {"source": "a", "target": "b", "weight": 3}}]
    dataset = load_content(json.dumps({"elements": {"nodes": nodes, "edges": edges}}), "g.json", label="")
    assert list_edges(dataset) == {("a", "b"): 3} and dataset.features.tolist() == [[1.5], [2.5]]


@dataclass
class RandomGraph:
    nodes: dict  # id -> attributes
    edges: list  # (source, target, attributes)
    defaults: dict  # of node attributes; formats without defaults write them on each node

    def list_complete_nodes(self):
        return [(node, self.defaults | attributes) for node, attributes in self.nodes.items()]


@st.composite
def draw_graph(draw):
    values = st.sampled_from([0.25, 1.5, 2e-05, 3.5])
    node_attributes = st.dictionaries(st.sampled_from(["mass", "e", "source", "key"]), values)
    edge_attributes = st.dictionaries(st.sampled_from(["weight", "year", "to"]), st.sampled_from([2.0, 0.5]))
    ids = [f"v{index}" for index in range(draw(st.integers(2, 7)))]
    edges = st.lists(st.tuples(st.sampled_from(ids), st.sampled_from(ids), edge_attributes), max_size=12)
    return RandomGraph({node: draw(node_attributes) for node in ids}, draw(edges), draw(node_attributes))


def format_items(template, items):
    return "".join(template.format(*item) for item in items)


def write_graphml(graph):
    data = '<data key="{}">{}</data>'
    key = '<key id="{0}" for="node" attr.name="{0}" attr.type="double"><default>{1}</default></key>'
    nodes = [(node, format_items(data, items.items())) for node, items in graph.nodes.items()]
    edges = [(u, v, format_items(data, items.items())) for u, v, items in graph.edges]
    body = format_items('<node id="{}">{}</node>', nodes)
    body += format_items('<edge source="{}" target="{}">{}</edge>', edges)
    return "g.graphml", format_graphml(body, format_items(key, graph.defaults.items()))


def write_gexf(graph):
    value = '<attvalue for="{}" value="{}"/>'
    declaration = '<attribute id="{0}" title="{0}" type="double"><default>{1}</default></attribute>'
    nodes = [(node, format_items(value, items.items())) for node, items in graph.nodes.items()]
    edges = [(u, v, format_items(value, items.items())) for u, v, items in graph.edges]
    return "g.gexf", format_gexf(
        format_items(declaration, graph.defaults.items()),
        format_items('<node id="{}"><attvalues>{}</attvalues></node>', nodes),
        format_items('<edge source="{}" target="{}"><attvalues>{}</attvalues></edge>', edges),
    )


def write_gml(graph):
    nodes = [(node, format_items("{} {} ", items.items())) for node, items in graph.list_complete_nodes()]
    edges = [(u, v, format_items("{} {} ", items.items())) for u, v, items in graph.edges]
    body = format_items('node [ id "{}" {}]\n', nodes)
    body += format_items('edge [ source "{}" target "{}" {}]\n', edges)
    return "g.gml", f"graph [ {body}]"


def write_node_link(graph):
    nodes = [{"id": node, **items} for node, items in graph.list_complete_nodes()]
    links = [{"source": u, "target": v, **items} for u, v, items in graph.edges]
    return "g.json", json.dumps({"nodes": nodes, "links": links})


def write_graphology(graph):
    nodes = [{"key": node, "attributes": items} for node, items in graph.list_complete_nodes()]
    edges = [{"source": u, "target": v, "attributes": items} for u, v, items in graph.edges]
    return "g.json", json.dumps({"nodes": nodes, "edges": edges})


@settings(max_examples=25, derandomize=True, deadline=None)
@given(draw_graph())
def test_every_node_edge_and_attribute_is_used_or_reported(load_content, graph):
    weight_sums = {}
    for u, v, attributes in graph.edges:
        if u != v:
            weight_sums[u, v] = weight_sums.get((u, v), 0) + attributes.get("weight", 1)
    expected_edges = {
        tuple(sorted(pair)): max(weight, weight_sums.get(pair[::-1], 0))
        for pair, weight in weight_sums.items()
    }
    if not any("weight" in attributes for *_, attributes in graph.edges):  # an unweighted graph stays so
        expected_edges = dict.fromkeys(expected_edges, 1)
    node_attributes = [attributes for _, attributes in graph.list_complete_nodes()]
    unused_edge_names = {name for *_, attributes in graph.edges for name in attributes} - {"weight"}
    for write_file in (write_graphml, write_gexf, write_gml, write_node_link, write_graphology):
        name, text = write_file(graph)
        dataset = load_content(text, name, label="")
        assert dataset.ids == list(graph.nodes) and list_edges(dataset) == expected_edges
        assert not dataset.warnings
        omitted_edge_count = sum(message.omitted_counts.get("edge", 0) for message in dataset.messages)
        assert omitted_edge_count == len(graph.edges) - len(expected_edges)
        reported_names = {name for message in dataset.messages for name in message.mentioned_columns}
        assert unused_edge_names <= reported_names
        columns = get_node_columns(dataset)
        for attribute in set().union(*node_attributes):
            column = "attribute key" if (write_file, attribute) == (write_graphology, "key") else attribute
            assert column in {*dataset.columns, *reported_names}
            actual_values = [cell and float(cell) for cell in columns[column]]
            assert actual_values == [attributes.get(attribute) for attributes in node_attributes]
