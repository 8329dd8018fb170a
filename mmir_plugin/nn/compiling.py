"""Marks the tensor-only functions of a training step, which a long run then compiles.

The compiled code belongs to the function, not to a model, so a model can still be copied,
averaged, pickled and wrapped for distributed training.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten

MOST_SHAPES = 4
"""How many sets of input shapes one function is compiled for. Any others run uncompiled."""

_STEADY_CALLS = 3  # a shape that comes once an epoch, as a short last batch does, is not worth it


class Compiler:
    """Compiles a function for the input shapes that it meets several times running."""

    def __init__(
        self, *, cuda_graphs: bool = False, eager_rounding: bool = False, **arguments: Any
    ) -> None:
        """Any `arguments` are given to `torch.compile` in place of ours.

        Args:
            eager_rounding: Rounds after every operation, which is slow on a CPU. Code needs it
                if it takes a maximum without `layers.peak`.
        """
        options = {"emulate_precision_casts": eager_rounding, "triton.cudagraphs": cuda_graphs}
        self.arguments = arguments or {"options": options | _safe_options()}
        self._compiled: dict[Callable, dict[tuple, Callable]] = {}
        self._streaks: dict[Callable, tuple[tuple, int]] = {}

    def form_for(self, function: Callable, arguments: Any) -> Callable:
        shapes = tuple(x.shape for x in tree_flatten(arguments)[0] if isinstance(x, Tensor))
        forms = self._compiled.setdefault(function, {})
        last, calls = self._streaks.get(function, (shapes, 0))
        calls = calls + 1 if shapes == last else 1
        self._streaks[function] = shapes, calls
        if shapes not in forms and calls >= _STEADY_CALLS and len(forms) < MOST_SHAPES:
            forms[shapes] = torch.compile(function, dynamic=False, **self.arguments)
        return forms.get(shapes, function)


def _safe_options() -> dict[str, Any]:
    from torch._inductor.cpp_builder import is_gcc

    # With this optimisation, GCC 12 makes garbage of bfloat16 tiles that are transposed in AVX-512.
    return {"cpp.extra_cflags": ["-fno-tree-loop-distribute-patterns"] if is_gcc() else []}


def compiler_fault(device: torch.device) -> str | None:
    """Why compiled code cannot be used, found by trying the kind of kernel that has gone wrong."""

    def mixed_layouts(first: Tensor, last: Tensor, gain: Tensor, mask: Tensor) -> Tensor:
        return (torch.where(mask <= 0, 0, first + last) * gain).sum(1)

    draws = torch.Generator().manual_seed(0)  # of its own, which leaves the run's stream alone
    # Such small whole numbers add up exactly in bfloat16.
    first, *others = torch.randint(-1, 2, (4, 4, 64, 64, 64), generator=draws).to(device).bfloat16()
    maps = [first.clone(), *(x.contiguous(memory_format=torch.channels_last) for x in others)]
    try:
        result = torch.compile(mixed_layouts, options=_safe_options())(*maps)
    except Exception as error:  # each missing tool fails in its own way
        reason = str(error).strip().partition("\n")[0]
        return f"torch.compile needs a C++ compiler and Python's headers ({reason})."
    if not torch.equal(result, mixed_layouts(*maps)):
        return "this C++ compiler builds kernels that compute wrongly. Set CXX to a newer one."
    return None


_compiler: ContextVar[Compiler | None] = ContextVar("compiler", default=None)


@contextmanager
def compiling(compiler: Compiler) -> Iterator[None]:
    token = _compiler.set(compiler)
    try:
        # Under DDP the graph would be cut at every gradient bucket, and each piece compiled apart.
        with torch._dynamo.config.patch(optimize_ddp=False):
            yield
    finally:
        _compiler.reset(token)


def compilable[**P, Result](function: Callable[P, Result]) -> Callable[P, Result]:
    """Runs compiled within `compiling`, and as it is elsewhere. Such functions must not nest."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> Result:
        compiler = _compiler.get()
        form = compiler.form_for(function, (args, kwargs)) if compiler else function
        return form(*args, **kwargs)

    return call
