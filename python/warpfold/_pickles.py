"""Pickles name the module that defined each class and function in them. Release 0.1 had these in other modules."""

import importlib
import sys

_MOVED = {
    "_algorithms": "_api.algorithms",
    "_compute": "_api.compute",
    "_folds": "_core.folds",
    "_functions": "_api.functions",
    "_numpy": "_api.numpy_shaped",
    "_operators": "_tracing.operators",
    "_recipe": "_core.recipe",
}
for _old, _new in _MOVED.items():
    sys.modules[f"warpfold.{_old}"] = importlib.import_module(f"warpfold.{_new}")
