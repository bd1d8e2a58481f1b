"""The registry entry of a user's model."""

import re

from explorer.config import MODELS, ModelInfo, register_model, unregister_model


def register_user_model(info: ModelInfo, digest: str) -> str:
    """Register `info` and return its key. `digest` identifies the code, so that no stale run is reused."""
    key = f"{re.sub(r'[^A-Za-z0-9_]', '', info.label) or 'model'}-{digest}"
    if key in MODELS:
        unregister_model(key)
    register_model(key, info)
    return key
