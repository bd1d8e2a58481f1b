import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT_ROOT = Path(__file__).parent.parent


def iter_imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def test_every_imported_package_is_declared():
    project = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    runtime = project["dependencies"] + [line for name in extras.keys() - {"dev"} for line in extras[name]]
    distributions = packages_distributions()
    for directories, requirements in (
        (["explorer", "pages"], runtime),
        (["tests", "benchmarks", "docs"], runtime + extras["dev"]),
    ):
        declared = {canonicalize_name(Requirement(line).name) for line in requirements}
        paths = [path for directory in directories for path in (PROJECT_ROOT / directory).rglob("*.py")]
        imported = {package for path in paths for package in iter_imported_packages(path)}
        third_party = imported - sys.stdlib_module_names - {"explorer", "tests", "benchmarks"}
        undeclared = {
            package
            for package in third_party
            if declared.isdisjoint(map(canonicalize_name, distributions[package]))
        }
        assert not undeclared
