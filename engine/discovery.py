"""Functions, kernels, statements and steps declare themselves as their modules are imported."""

import importlib
import pkgutil
import sys


def import_modules_of(package: str) -> None:
    for module in pkgutil.iter_modules(sys.modules[package].__path__):
        importlib.import_module(f"{package}.{module.name}")
