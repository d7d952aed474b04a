"""The package's modules import only downwards, and its old pickles still find their classes."""

import ast
import graphlib
import importlib.util
import pickle
from pathlib import Path

import warpfold as wf

ROOT = Path(wf.__file__).parent
LAYERS = {
    "_native": 0,
    "_arrays": 1,
    "_tracing": 2,
    "_core": 3,
    "reducers": 3,
    "torch": 4,
    "dask": 4,
    "mpi": 4,
    "_api": 5,
}


def imports():
    files = {".".join(file.relative_to(ROOT.parent).with_suffix("").parts): file for file in ROOT.rglob("*.py")}
    graph = {}
    for module, file in files.items():
        graph[module] = found = set()
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = importlib.util.resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
                found |= {source} if source in files else {f"{source}.{each.name}" for each in node.names}
    return graph


def test_no_import_goes_round_or_up():
    graph = imports()
    assert "warpfold._core.binding" in graph["warpfold._core.cache"]
    graphlib.TopologicalSorter(graph).prepare()
    for module, sources in graph.items():
        own = LAYERS.get(module.split(".")[1], 6)
        assert [each for each in sources if LAYERS.get(each.split(".")[1], 0) > own] == [], module


def test_pickles_of_the_first_release_load():
    named = {
        "_algorithms": ["reduce"],
        "_compute": ["Determinism"],
        "_folds": ["Extremes", "Indexed"],
        "_functions": ["exp"],
        "_groups": ["reduce_by_index"],
        "_numpy": ["sum", "nanmax"],
        "_operators": ["CudaOperator", "OpKind"],
        "_structs": ["gpu_struct"],
        "_views": ["transform"],
    }
    for module, names in named.items():
        for name in names:
            assert pickle.loads(f"cwarpfold.{module}\n{name}\n.".encode()) is getattr(wf, name)
