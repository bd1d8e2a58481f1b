import numpy as np
import pytest

from explorer.data.transforms.scaling import FeatureScaler


def test_scaler_gives_categorical_columns_equal_variance_at_any_cardinality():
    rows = np.arange(600)
    features = np.hstack([rows[:, None] * 7.0, np.eye(3)[rows % 3], np.eye(30)[rows % 30]])
    feature_column_index = np.repeat([0, 1, 2], [1, 3, 30])
    scaled = FeatureScaler.fit(features, feature_column_index).transform(features)
    numeric_variance, narrow_variance, wide_variance = np.bincount(feature_column_index, scaled.var(axis=0))
    assert numeric_variance == pytest.approx(1)
    assert narrow_variance == pytest.approx(wide_variance, rel=1e-4) and 1 < wide_variance < 3
