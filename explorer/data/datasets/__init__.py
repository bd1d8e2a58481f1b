"""The built-in data sets: generated, bundled with scikit-learn, or downloaded."""
