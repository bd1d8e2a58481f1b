"""GL-GNN (Shan et al., 2022): joint feature selection, graph learning and prediction.

steps        the five steps of a sub-module; start here
scoring      steps 1 to 4 in chunks of rows
graphs       the learned graphs, as state between iterations
fusion       the attention that combines the sub-modules
model        the training schedule, which also calls the extensions
extensions   this project's additions, all off in the plain preset

Shapes use M sub-modules, N rows and k neighbours per row. See also `docs/gl-gnn.md`.
"""

from explorer.models.glgnn.model import GLGNN

__all__ = ["GLGNN"]
