import pytest

from explorer.config import MODELS, unregister_model
from explorer.config.registry import BUILTIN_MODELS


@pytest.fixture(autouse=True)
def unregister_user_models():
    yield
    for key in MODELS.keys() - BUILTIN_MODELS:
        unregister_model(key)
