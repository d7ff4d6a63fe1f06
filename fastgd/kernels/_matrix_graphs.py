"""Simplify the trace of a matrix rule, so that its program makes fewer passes over the matrices."""

from collections import Counter
from typing import NamedTuple

from fastgd._core.matrix_tracing import as_matrix
from fastgd._core.tracing import Node, Trace

NUMBER = (1, 1)


class Form(NamedTuple):
    """The ``value`` of a product's node, which is BLAS's ``α·A·B + β·C``.

    Its operands are A and B, then α if it is ``scaled``, then β and C if it ``adds``.
    """

    transposed: bool  # A is read as its transpose
    symmetric: bool
    wide: bool  # it goes to BLAS itself, and is not fused
    scaled: bool = False
    adds: bool = False


class Graph(NamedTuple):
    nodes: dict[int, Node]  # by position in the trace
    results: list[tuple[int, int]]  # each input that the rule changes, and its new value

    def uses(self) -> Counter[int]:
        """How often each node is read, by the results and the nodes that they need."""
        uses = Counter(new for _, new in self.results)
        for position in reversed(self.nodes):
            if uses[position]:
                uses.update(self.nodes[position].operands)
        return uses


def _is_symmetric(node: Node) -> bool:
    return node.operation == "product" and node.value.symmetric


def _with_form(product: Node, nodes: dict[int, Node], blas_width: float) -> Node:
    """XᵀX and XXᵀ are symmetric, and so is the square of a symmetric product."""
    left, right = product.operands
    if transposed := nodes[left].operation == "transpose":
        (left,) = nodes[left].operands
        symmetric = left == right
    else:
        symmetric = nodes[right][:2] == ("transpose", (left,)) or (
            left == right and _is_symmetric(nodes[left])
        )
    wide = min(*product.shape, nodes[right].shape[0]) >= blas_width
    return product._replace(operands=(left, right), value=Form(transposed, symmetric, wide))


def _without_views(trace: Trace, blas_width: float) -> Graph:
    nodes: dict[int, Node] = {}
    same: dict[int, int] = {}
    for position, node in enumerate(trace.nodes):
        node = node._replace(operands=tuple(same[i] for i in node.operands), shape=as_matrix(node.shape))
        same[position] = node.operands[0] if node.operation == "view" else position
        nodes[position] = _with_form(node, nodes, blas_width) if node.operation == "product" else node
    return Graph(nodes, [(old, same[new]) for old, new in trace.results if old != same[new]])


def _fuse_multiply_adds(graph: Graph) -> None:
    nodes, uses = graph.nodes, graph.uses()
    for position, node in nodes.items():
        if node.operation == "add":
            for term, other in (node.operands, node.operands[::-1]):
                if nodes[term].operation == "multiply" and uses[term] == 1:
                    nodes[position] = Node("multiply_add", (*nodes[term].operands, other), node.shape)
                    break


def _fuse_epilogues(graph: Graph) -> None:
    """A product that is only scaled, or added to a scaled matrix, does so before it stores its result."""
    nodes, uses = graph.nodes, graph.uses()

    def can_fuse(position: int, shape: tuple[int, ...]) -> bool:
        node = nodes[position]
        is_plain = node.operation == "product" and not node.value.adds
        return is_plain and node.shape == shape and uses[position] == 1 and not node.value.wide

    for position, node in nodes.items():
        if node.operation not in ("multiply", "multiply_add"):
            continue
        number, matrix = sorted(node.operands[:2], key=lambda i: nodes[i].shape != NUMBER)
        if nodes[number].shape != NUMBER or nodes[matrix].shape != node.shape:
            continue
        if node.operation == "multiply" and can_fuse(matrix, node.shape) and not nodes[matrix].value.scaled:
            product, operands, form = nodes[matrix], [number], {"scaled": True}
        elif node.operation == "multiply_add" and can_fuse(node.operands[2], node.shape):
            product, operands, form = nodes[node.operands[2]], [number, matrix], {"adds": True}
            if _is_symmetric(product) and not _is_symmetric(nodes[matrix]):
                continue  # computing half of the product saves more
        else:
            continue
        nodes[position] = product._replace(
            operands=(*product.operands, *operands), value=product.value._replace(**form)
        )


def simplified(trace: Trace, blas_width: float) -> Graph:
    """Only the nodes that a changed result needs, with views removed and operations fused."""
    graph = _without_views(trace, blas_width)
    _fuse_multiply_adds(graph)
    _fuse_epilogues(graph)
    uses = graph.uses()
    return Graph({position: node for position, node in graph.nodes.items() if uses[position]}, graph.results)
