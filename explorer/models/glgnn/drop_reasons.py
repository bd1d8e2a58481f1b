"""Why each column was dropped, and the ranking of all columns."""

import numpy as np
from torch import Tensor

from explorer.models.glgnn.extensions.selector import FeatureSelector
from explorer.models.glgnn.extensions.significance import AssociationTests


def get_drop_reasons(selection: Tensor, force_out_mask: Tensor, tests: AssociationTests | None) -> np.ndarray:
    """Return each column's drop reason, or "" if its weight is non-zero in any sub-module."""
    conditions = {"": selection.any(0), "excluded": force_out_mask}
    if tests:
        conditions |= {"constant": ~tests.varying_mask, "redundant": tests.associated_mask}
    masks = [mask.numpy() for mask in conditions.values()]
    return np.select(masks, list(conditions), default="irrelevant")


def rank_columns(selection: Tensor, selector: FeatureSelector | None) -> np.ndarray:
    """Return each column's rank from 1: kept columns first, then by how late the path drops a column.

    Without a path, columns are ranked by weight.
    """
    weights = selection.detach().abs().amax(0).numpy()
    keys = [weights]  # `lexsort` sorts by the last key first
    if selector:
        keys += [selector.path.importance.numpy(), weights > 0]
    order = np.lexsort([-key.astype(np.float64) for key in keys])
    return np.argsort(order) + 1
