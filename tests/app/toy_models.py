"""Models that are not in the built-in registry. Only worker processes import this module."""

from explorer.models.activations import LayerActivations
from explorer.models.base import Linear, Model


class ToyModel(Model):
    """One linear layer, followed by a sum over neighbours. It implements only the required interface."""

    def __init__(self, graph, out_channels, spec):
        super().__init__(graph, out_channels, spec)
        self.lin = Linear(graph.features.shape[1], out_channels)

    def forward(self, graph, generator=None, trace=None):
        output = graph.adj_with_self_loops @ self.lin(graph.features)
        if trace is not None:
            trace.append(LayerActivations(output=output))
        return output


class CrashingModel(ToyModel):
    def forward(self, graph, generator=None, trace=None):
        raise ZeroDivisionError
