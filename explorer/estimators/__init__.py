"""GL-GNN as scikit-learn estimators."""

from explorer.estimators.glgnn import GLGNNClassifier, GLGNNRegressor, GLGNNSelector

__all__ = ["GLGNNClassifier", "GLGNNRegressor", "GLGNNSelector"]
