import sys

import pytest

from explorer.config import InputError
from explorer.config.optional import require_pyg


def test_require_pyg_names_the_feature_if_pyg_is_missing(monkeypatch):
    require_pyg("GIN")
    monkeypatch.setitem(sys.modules, "torch_geometric", None)
    with pytest.raises(InputError, match=r"^GIN needs PyG \(torch-geometric\).*Python 3\.14\.$"):
        require_pyg("GIN")
