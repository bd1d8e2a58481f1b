import numpy as np
from scipy.linalg import orthogonal_procrustes

from explorer.data.datasets.registry import load_builtin
from explorer.panels.glgnn.plots.scenes import draw_fusion
from explorer.training.run import train_in_process


def test_sub_module_layouts_need_no_rotation_to_match_the_fused_layout():
    dataset = load_builtin("wine")
    run = train_in_process(dataset, dataset.create_spec("glgnn", epochs=4, modules=3))
    for snapshot in run.snapshots:
        *modules, fused = (
            pane.positions - pane.positions.mean(axis=0) for pane in draw_fusion(run, snapshot, None).panes
        )
        for positions in modules:
            np.testing.assert_allclose(orthogonal_procrustes(positions, fused)[0], np.eye(2), atol=1e-3)
