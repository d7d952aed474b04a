"""Pickles name the module that defined each class and function in them. Release 0.1 had these in other modules."""

import importlib
import sys

_MOVED = {
    "_algorithms": "_api.algorithms",
    "_call": "_core.call",
    "_compute": "",
    "_folds": "_core.folds",
    "_functions": "_api.functions",
    "_groups": "",
    "_numpy": "",
    "_operators": "_tracing.operators",
    "_partial": "_core.partial",
    "_recipe": "_core.recipe",
    "_structs": "_tracing.structs",
    "_views": "_core.views",
}
for _old, _new in _MOVED.items():
    sys.modules[f"warpfold.{_old}"] = importlib.import_module(f".{_new}", "warpfold")
