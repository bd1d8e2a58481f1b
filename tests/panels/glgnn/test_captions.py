from dataclasses import replace

import numpy as np

from explorer.data.datasets.registry import load_builtin
from explorer.data.transforms.preprocess import preprocess_dataset
from explorer.panels.glgnn.plots.scenes import build_learned_graph_scene
from explorer.panels.glgnn.ui.retraining import describe_seed_variation
from explorer.training.run import train_in_process


def test_seed_caption_says_whether_splits_differ():
    drawn = load_builtin("wine")
    fixed = replace(drawn, split=(np.arange(drawn.num_nodes) % 3).astype(np.int8), split_sizes=None)
    for dataset, settings in ((drawn, {}), (fixed, {}), (fixed, {"labels_per_class": 2})):
        specs = [dataset.create_spec("glgnn", seed=seed, **settings) for seed in (0, 1)]
        is_fixed = np.array_equal(*(preprocess_dataset(dataset, spec).split for spec in specs))
        assert ("The split is fixed" in describe_seed_variation(dataset, specs[0])) == is_fixed


def test_graph_title_names_edge_limit_only_if_edges_are_omitted():
    dataset = load_builtin("wine")
    run = train_in_process(dataset, dataset.create_spec("glgnn", k=30, modules=2, epochs=1))
    assert "strongest" not in build_learned_graph_scene(run, run.snapshots[0], 0).title
    assert "strongest" in build_learned_graph_scene(run, run.snapshots[0], None).title
