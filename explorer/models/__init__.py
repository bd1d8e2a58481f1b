"""One module per method, each beside its equations.

`records` and `activations` import no torch, so the server process may import them. Keep this file free
of imports for the same reason.
"""
