"""Tables bundled with scikit-learn, most with the low-label splits that graph-learning papers use."""

from typing import Any

from explorer.data.dataset import Dataset, create_dataset


def load_wine() -> Dataset:
    return _load_sklearn_table(
        "wine",
        "load_wine",
        split_sizes=(10, 20),
        label_name="cultivar",
        description="178 wines of three cultivars, 13 chemical measurements each (Forina et al., UCI).",
    )


def load_cancer() -> Dataset:
    return _load_sklearn_table(
        "cancer",
        "load_breast_cancer",
        split_sizes=(10, 20),
        label_name="diagnosis",
        description=(
            "569 breast tumours, 30 measurements of their cell nuclei (Wolberg, Street and Mangasarian, UCI)."
        ),
    )


def load_cancer_full() -> Dataset:
    """Return `cancer` with the default 60/20/20 split, which has enough labels to drop redundant columns."""
    return _load_sklearn_table(
        "cancer_full",
        "load_breast_cancer",
        label_name="diagnosis",
        description=(
            "569 breast tumours, 60% of them for training. Many of the 30 columns measure the same thing, "
            "such as radius and area (Wolberg, Street and Mangasarian, UCI)."
        ),
    )


def load_digits() -> Dataset:
    return _load_sklearn_table(
        "digits",
        "load_digits",
        split_sizes=(50, 100),
        label_name="digit",
        image_shape=(8, 8),
        description="1,797 handwritten digits of 8 × 8 pixels (Alpaydin and Kaynak, UCI).",
    )


def _load_sklearn_table(name: str, loader_name: str, **fields: Any) -> Dataset:
    from sklearn import datasets  # deferred: the import takes over a second

    table = getattr(datasets, loader_name)()
    columns, classes = list(map(str, table.feature_names)), list(map(str, table.target_names))
    return create_dataset(name, table.data, table.target, columns, classes=classes, node_noun="row", **fields)
