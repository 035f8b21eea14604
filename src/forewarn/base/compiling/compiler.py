"""Numba's compiler, set to optimise each kernel once, together with all that it calls.

By itself Numba optimises every function and makes machine code for it, and then does both again
inside each caller. That is half of the time that compiling takes.
"""

import gc
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LateLibrary(JITCodeLibrary):
    """A function's LLVM code, which is only tidied until Python asks for its address."""

    _emitted = False

    def add_ir_module(self, module: Any) -> None:
        if module.name == "wrapper":  # it unpacks Python's arguments: long, and run once a call
            for function in module.functions:
                if not function.is_declaration:
                    function.attributes.update({"noinline", "optnone"})
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_simplify_cfg_pass()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        if self._emitted:
            super()._finalize_final_module()

    def _set_compiled_object(self, machine_code: bytes) -> None:
        """A kernel that another one calls may come from the disk, and be called by Python later."""
        super()._set_compiled_object(machine_code)
        self._emitted = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        if not self._emitted and any(name == each.name for each in self.get_defined_functions()):
            self._emitted = True
            super()._optimize_final_module()
            self._finalize_final_module()
        return super().get_pointer_to_function(name)

    @property
    def codegen(self) -> Any:
        """Numba stores a function's globals in its machine code, of which a callee has none."""
        return self._codegen if self._emitted else SimpleNamespace(set_env=lambda *_: None)


def is_compiling(context: Any) -> bool:
    """Whether it is a kernel that asks for a function now, and not Python."""
    return context.codegen()._library_class is _LateLibrary


class KernelCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """Numba holds its global lock here, so other code is compiled just as it always is."""
        codegen, collecting = self.state.targetctx.codegen(), gc.isenabled()
        usual, codegen._library_class = codegen._library_class, _LateLibrary
        gc.disable()  # most of the compiler's many objects live until it ends
        try:
            return super().compile_extra(function)
        finally:
            codegen._library_class = usual
            if collecting:
                gc.enable()
