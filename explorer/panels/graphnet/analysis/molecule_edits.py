"""Edits a molecule with RDKit, so that hydrogens, rings and aromaticity agree with the new structure."""

from dataclasses import replace
from typing import Any

import numpy as np

from explorer.config import InputError
from explorer.data.graph_types import get_edge_types
from explorer.data.preprocessed import PreprocessedDataset
from explorer.data.readers.collections import chemistry

_PRESERVED_PROPERTIES = ("charge", "stereocenter")  # the features do not determine them fully


def edit_molecule(
    graph: PreprocessedDataset, elements: dict[int, int], bonds: dict[tuple[int, int], int]
) -> PreprocessedDataset:
    """Return `graph` with new unscaled features. Raise InputError if the result is not a valid molecule.

    The values of `elements` index ELEMENTS. Those of `bonds` index BOND_TYPES, or are −1 to delete the bond.
    """
    from rdkit import Chem, rdBase

    bond_types = [getattr(Chem.BondType, name.upper()) for name in chemistry.BOND_TYPES]
    try:
        with rdBase.BlockLogs():
            molecule = _rebuild_molecule(graph, bond_types)
            for atom, element in elements.items():
                molecule.ReplaceAtom(atom, Chem.Atom(chemistry.ELEMENTS[element]))
            for pair, bond_type in bonds.items():
                molecule.RemoveBond(*pair)
                if bond_type >= 0:
                    molecule.AddBond(*pair, bond_types[bond_type])
                for atom in map(molecule.GetAtomWithIdx, pair):
                    atom.SetNoImplicit(False)
                    atom.SetNumExplicitHs(0)
                    atom.SetNumRadicalElectrons(0)
            Chem.SanitizeMol(molecule)
    except Chem.MolSanitizeException as error:
        raise InputError(f"The result is not a valid molecule: {str(error).strip()}.") from None

    arrays = chemistry.encode_molecules([molecule])
    features = graph.unscaled_features.copy()
    features[:, : arrays.features.shape[1]] = arrays.features
    preserved_columns = [graph.columns.index(name) for name in _PRESERVED_PROPERTIES]
    is_unedited = ~np.isin(np.arange(graph.num_nodes), list(elements))
    is_preserved = np.outer(is_unedited, np.isin(graph.feature_column_index, preserved_columns))
    features[is_preserved] = graph.unscaled_features[is_preserved]
    stereo_index = chemistry.BOND_FEATURE_NAMES.index("stereo")
    is_stereo = np.asarray(graph.edge_features)[:, stereo_index] > 0
    stereo_pairs = set(map(tuple, graph.edge_index.T[is_stereo].tolist())) - bonds.keys()
    arrays.edge_features[:, stereo_index] = [
        tuple(pair) in stereo_pairs for pair in arrays.edge_index.T.tolist()
    ]
    return replace(
        graph,
        node_symbols=arrays.symbols,
        unscaled_features=features,
        edge_index=arrays.edge_index,
        edge_features=arrays.edge_features,
    )


def _rebuild_molecule(graph: PreprocessedDataset, bond_types: list[Any]) -> Any:
    """Return the editable, kekulized molecule that the features of `graph` describe."""
    from rdkit import Chem

    molecule = Chem.RWMol()
    charges, hydrogen_counts = _decode_property(graph, "charge"), _decode_property(graph, "hydrogens")
    for symbol, charge, hydrogen_count in zip(
        graph.node_symbols or (), charges, hydrogen_counts, strict=True
    ):
        atom = Chem.Atom(0) if symbol == "*" else Chem.Atom(symbol)
        atom.SetFormalCharge(charge or 0)
        atom.SetNumExplicitHs(hydrogen_count or 0)
        atom.SetNoImplicit(hydrogen_count is not None)
        molecule.AddAtom(atom)
    types = [*bond_types, Chem.BondType.ZERO]
    for pair, type_index in zip(graph.edge_index.T.tolist(), get_edge_types(graph).indices, strict=True):
        molecule.AddBond(pair[0], pair[1], types[type_index])
    Chem.SanitizeMol(molecule)
    Chem.Kekulize(molecule, clearAromaticFlags=True)
    return molecule


def _decode_property(graph: PreprocessedDataset, name: str) -> list[int | None]:
    """Return each atom's value of the property `name`, or None for "other"."""
    column = graph.columns.index(name)
    levels = [*chemistry.ATOM_PROPERTIES[column].levels, None]
    one_hot = graph.unscaled_features[:, graph.feature_column_index == column]
    return [levels[index] for index in one_hot.argmax(axis=1)]
