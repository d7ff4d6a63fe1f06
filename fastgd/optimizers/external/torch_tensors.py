"""Present fastgd's flat parameters and gradient as the tensors that a plain PyTorch loop would have.

The tensors are contiguous copies in PyTorch's shapes. Views of the flat arrays would be transposed, which
breaks optimizers that call ``view``, and changes which weight gets which random number.
"""

import operator
import sys
from types import ModuleType
from typing import Any

import numpy as np

from fastgd._core.layout import Layout
from fastgd._core.records import Array

_GRADIENT = operator.attrgetter("grad")


def _places(size: int, layout: Layout | None) -> list[Array]:
    """Each tensor's indices in the flat arrays. In PyTorch, a dense layer's weights are outputs by inputs."""
    if layout is None:
        return [np.arange(size)]
    views = layout.views(np.arange(size))
    return [views[each.name] if each.role == "embedding" else views[each.name].T for each in layout.tensors]


class Tensors:
    def __init__(self, torch: ModuleType, x: Array, layout: Layout | None) -> None:
        self._torch, self._places = torch, _places(len(x), layout)
        self._order = np.concatenate([each.ravel() for each in self._places])
        self._order_back, self._weights = self._order.argsort(), x[self._order]
        self.params = [torch.nn.Parameter(each) for each in self._cut(self._weights)]
        self._addresses = list(map(torch.Tensor.data_ptr, self.params))
        self._new_gradients()

    def _cut(self, flat: Array) -> list[Any]:
        parts = self._torch.from_numpy(flat).split([each.size for each in self._places])
        return [part.view(each.shape).detach() for part, each in zip(parts, self._places, strict=True)]

    def _new_gradients(self) -> None:
        self._gradient = np.empty_like(self._weights)
        self._gradients = self._cut(self._gradient)
        self._storage = self._gradients[0].untyped_storage()
        for number, param in enumerate(self.params):
            param.grad = self._gradients[number]
        self._unshared = self._users()

    def _users(self) -> tuple[int, ...]:
        """Counts of the references to the gradients' tensors, and of the tensors that share their memory."""
        return *map(sys.getrefcount, self._gradients), self._torch._C._storage_Use_Count(self._storage._cdata)

    def give_gradients(self, g: Array) -> None:
        """Set each ``.grad``. New tensors are allocated only if the optimizer has kept an old one."""
        if (
            not all(map(operator.is_, map(_GRADIENT, self.params), self._gradients))
            or self._users() != self._unshared
        ):
            self._new_gradients()
        g.take(self._order, None, self._gradient, "clip")

    def _flat(self) -> Array:
        # The optimizer may have given a parameter new storage.
        if list(map(self._torch.Tensor.data_ptr, self.params)) == self._addresses:
            return self._weights
        joined = self._torch.cat([each.detach().reshape(-1) for each in self.params])
        return joined.numpy().astype(self._weights.dtype)

    def snapshot(self) -> bytes:
        """The weights as bytes, for detecting whether they have changed."""
        return self._flat().tobytes()

    def take_weights(self, out: Array) -> bytes:
        """Copy the weights to ``out``, and return their ``snapshot``."""
        weights = self._flat()
        weights.take(self._order_back, None, out, "clip")
        return weights.tobytes()
