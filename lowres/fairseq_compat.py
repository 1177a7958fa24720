"""Patches that let the archived fairseq run on current Python and torch."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Union, get_args, get_origin


def _restore_removed_names() -> None:
    import dataclasses

    import torch

    vars(dataclasses).setdefault("_MISSING_TYPE", type(dataclasses.MISSING))
    vars(torch.jit).setdefault("script", lambda function: function)


class _DataclassUtilsLoader(SourceFileLoader):
    """fairseq recognizes an optional type by its `repr`, which Python 3.14 changed."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        interpret_type = module.interpret_dc_type

        def unwrap_optional(annotation: object) -> object:
            if get_origin(annotation) is Union:
                return get_args(annotation)[0]
            return interpret_type(annotation)

        vars(module)["interpret_dc_type"] = unwrap_optional


class FairseqImportHook:
    """A finder for `sys.meta_path`. fairseq fails during import, so it is patched at that time."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == "fairseq":
            _restore_removed_names()
        if name == "fairseq.dataclass.utils" and (spec := PathFinder.find_spec(name, path)):
            spec.loader = _DataclassUtilsLoader(name, str(spec.origin))
            return spec
        return None


def run_command() -> None:
    """Run the `fairseq-*` command named by `sys.argv[0]`, with the import hook installed."""
    command = Path(sys.argv[0]).stem.removeprefix("fairseq-").replace("-", "_")
    import_module(f"fairseq_cli.{command}").cli_main()
