"""What a snapshot keeps of a GL-GNN, for the pages and exports."""

import numpy as np
from torch import Tensor

from explorer.models.glgnn.drop_reasons import get_drop_reasons, rank_columns
from explorer.models.glgnn.extensions.selector import FeatureSelector
from explorer.models.glgnn.predictor import FusionActivations, GLGNNPredictor
from explorer.models.records import GLGNNRecord


def build_record(
    model: GLGNNPredictor, selector: FeatureSelector | None, fusion: FusionActivations
) -> GLGNNRecord:
    graphs = model.graphs
    outputs = fusion.module_outputs
    predictions = outputs.argmax(2).short() if model.out_channels > 1 else outputs[:, :, 0]
    input_edge_weights = None
    if graphs.num_input_edges:
        input_edge_weights = _copy_to_numpy(graphs.compute_input_edge_weights(fusion.top_k))
    tests = selector.tests if selector else None
    return GLGNNRecord(
        selection=_copy_to_numpy(model.selection),
        drop_reasons=get_drop_reasons(model.selection, model.force_out_mask, tests),
        ranks=rank_columns(model.selection, selector),
        path=selector.get_path_record() if selector else None,
        log_p_values=_copy_to_numpy(tests.log_p_values) if tests else None,
        fdr_threshold=float(tests.fdr_threshold) if tests else 0.0,
        neighbors=_copy_to_numpy(fusion.top_k.neighbors),
        neighbor_weights=_copy_to_numpy(graphs.compute_neighbor_weights(fusion.top_k)),
        directed=graphs.directed,
        fusion_weights=_copy_to_numpy(fusion.attention.mean(0)),
        input_edge_weights=input_edge_weights,
        hop_weights=_copy_to_numpy(graphs.hop_weights),
        attention=_copy_to_numpy(fusion.attention),
        module_predictions=_copy_to_numpy(predictions),
        iteration=int(graphs.iteration),
    )


def _copy_to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy().copy()
