"""Converts SMILES strings to atom features, bond features and 2D coordinates. Only this module uses RDKit.

Saved models depend on the features and their order, so both are part of the stored format.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

ELEMENTS = ("C", "N", "O", "F", "S", "Cl", "Br", "I", "P", "B", "Si", "H", "Na")
BOND_TYPES = ("single", "double", "triple", "aromatic")
BOND_FEATURE_NAMES = (*BOND_TYPES, "conjugated", "in ring", "stereo")


@dataclass(frozen=True)
class AtomProperty:
    """One-hot over `levels` and "other", or a single feature if `levels` is empty."""

    name: str
    get_value: Callable[[Any], Any]
    levels: Sequence[Any] = ()

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name} = {level}" for level in (*self.levels, "other")] if self.levels else [self.name]

    def encode_atoms(self, atoms: Sequence[Any]) -> np.ndarray:
        values = [self.get_value(atom) for atom in atoms]
        if not self.levels:
            return np.array(values, dtype=np.float32)[:, None]
        index_by_level = {level: index for index, level in enumerate(self.levels)}
        indices = [index_by_level.get(value, len(self.levels)) for value in values]
        return np.eye(len(self.levels) + 1, dtype=np.float32)[indices]


# The atom properties of MoleculeNet and Chemprop. Hydrogens are counted, and are not nodes.
ATOM_PROPERTIES = (
    AtomProperty("element", lambda atom: atom.GetSymbol(), ELEMENTS),
    AtomProperty("degree", lambda atom: atom.GetDegree(), range(5)),
    AtomProperty("hydrogens", lambda atom: atom.GetTotalNumHs(), range(4)),
    AtomProperty("charge", lambda atom: atom.GetFormalCharge(), (-1, 0, 1)),
    AtomProperty("hybridization", lambda atom: atom.GetHybridization().name, ("SP", "SP2", "SP3")),
    AtomProperty("aromatic", lambda atom: atom.GetIsAromatic()),
    AtomProperty("in ring", lambda atom: atom.IsInRing()),
    AtomProperty("stereocenter", lambda atom: bool(atom.GetChiralTag())),
)


@dataclass(frozen=True, eq=False)
class MoleculeArrays:
    """The disjoint union of some molecules."""

    node_graph_index: np.ndarray
    symbols: list[str]
    features: np.ndarray  # [num_atoms, num_features], in the order of ATOM_PROPERTIES
    edge_index: np.ndarray  # in the canonical form of `explorer.data.edges`
    edge_features: np.ndarray  # [num_bonds, len(BOND_FEATURE_NAMES)]


def parse_smiles(text: str) -> Any:
    """Return the RDKit molecule of `text`, or None if it is invalid or has no atoms."""
    from rdkit import Chem, rdBase

    parameters: Any = Chem.SmilesParserParams()
    parameters.parseName = False  # otherwise "C C" is methane with the name "C"
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(text, parameters) if text.isascii() else None
    return molecule if molecule is not None and molecule.GetNumAtoms() else None


def get_structure_key(molecule: Any) -> str:
    """Return the canonical SMILES without stereochemistry, which the features hardly distinguish."""
    from rdkit import Chem

    return Chem.MolToSmiles(molecule, isomericSmiles=False)


def compute_coordinates(molecule: Any) -> np.ndarray:
    """Return the [num_atoms, 2] coordinates of a depiction, in which a bond has length 1.5."""
    from rdkit.Chem import rdDepictor

    rdDepictor.Compute2DCoords(molecule)
    return molecule.GetConformer().GetPositions()[:, :2].astype(np.float32)


def encode_molecules(molecules: Sequence[Any]) -> MoleculeArrays:
    atom_counts = [molecule.GetNumAtoms() for molecule in molecules]
    atoms: list[Any] = []
    pairs, bond_rows = [], []
    for molecule in molecules:
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
            pairs.append(sorted((len(atoms) + bond.GetBeginAtomIdx(), len(atoms) + bond.GetEndAtomIdx())))
            bond_type = bond.GetBondType().name.lower()
            flags = (bond.GetIsConjugated(), bond.IsInRing(), bool(bond.GetStereo()))
            bond_rows.append([*(bond_type == name for name in BOND_TYPES), *flags])
        atoms += map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
    edge_index = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    edge_features = np.array(bond_rows, dtype=np.float32).reshape(-1, len(BOND_FEATURE_NAMES))
    order = np.lexsort(edge_index[::-1])
    return MoleculeArrays(
        node_graph_index=np.repeat(np.arange(len(molecules)), atom_counts),
        symbols=[atom.GetSymbol() for atom in atoms],
        features=np.hstack([item.encode_atoms(atoms) for item in ATOM_PROPERTIES]),
        edge_index=np.ascontiguousarray(edge_index[:, order]),
        edge_features=edge_features[order],
    )
