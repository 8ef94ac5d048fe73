"""Regions around a product: attention, a matrix-vector product with its neighbours, or a GEMM with its epilogue."""

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator

import torch
from torch import fx

from . import nodes
from .nodes import arguments_of, bytes_of, elements_of, example_of, name_of, operands_of, tensors_of
from .regions import LEAST_BYTES, Cutter, Region, has_convolution

DEVICES = ("cuda",)
"""On a CPU, PyTorch's libraries multiply faster than a generated kernel."""
_LEAST_F32_OPERATIONS = 1 << 30


def product_regions_of(graph: fx.Graph, has_channels_last: bool) -> list[Region]:
    """All can become one node each without a cycle. `has_channels_last` tells how Inductor lays out convolutions."""
    return _ProductCutter(graph, has_channels_last).regions()


def is_decoding_step(graph: fx.Graph) -> bool:
    """Whether most of its products and convolutions are products of one vector, on a GPU."""
    results = [node.meta["val"] for node in graph.nodes if name_of(node) in ("mm", "addmm", "convolution")]
    vectors = [
        one for one in results if one.device.type in DEVICES and one.dim() == 2 and example_of(one.shape[0]) == 1
    ]
    return 2 * len(vectors) > len(results)


class _ProductCutter:
    def __init__(self, graph: fx.Graph, has_channels_last: bool) -> None:
        self._cutter = Cutter(graph)
        self._work = set(self._cutter.work)
        self._has_channels_last = has_channels_last
        self._regions: list[Region] = []
        self._taken: dict[fx.Node, set[fx.Node]] = {}  # each with the others of its region

    def regions(self) -> list[Region]:
        groups = self._cutter.groups()
        for members in (*self._attentions(), *filter(None, map(self._unfused_attention, groups))):
            self._take(members, share_of_least=1 / 32)
        for members in self._matrix_vector_products():
            self._take(members, share_of_least=1 / 2)
        for group in groups:
            self._take(self._with_its_product(group), share_of_least=1)
        for node in filter(_is_large_in_f32, self._cutter.order):
            self._take({node}, share_of_least=0)
        return self._regions

    def _take(self, members: set[fx.Node], share_of_least: float) -> None:
        if not members or not members.isdisjoint(self._taken) or self._has_cycle(members):
            return
        group = sorted(members, key=self._cutter.order.__getitem__)
        least_bytes = share_of_least * LEAST_BYTES[tensors_of(group[0])[0].device.type]
        region = self._cutter.region_of(group, int(least_bytes))
        if not region.obstacle:
            self._regions.append(region)
            self._taken |= dict.fromkeys(members, members)

    def _has_cycle(self, members: set[fx.Node]) -> bool:
        """Whether something that reads them leads back to them, once each region that is taken is one node."""
        waiting = [reader for node in members for reader in self._cutter.readers(node) if reader not in members]
        seen = set(waiting)
        while waiting:
            node = waiting.pop()
            onward = {*node.users, *self._taken.get(node, ())} - seen
            if not onward.isdisjoint(members):
                return True
            seen |= onward
            waiting += onward
        return False

    def _sources(self, some: Iterable[fx.Node]) -> list[fx.Node]:
        return [source for node in some for one in operands_of(node) for source in self._cutter.sources(one)]

    def _with_ancestors(self, members: set[fx.Node], allowed: set[fx.Node]) -> set[fx.Node]:
        """With those of `allowed` whose results nothing else reads."""
        while more := {
            source
            for source in self._sources(members)
            if source in allowed and source not in members and members.issuperset(self._cutter.readers(source))
        }:
            members = members | more
        return members

    def _with_copies(self, members: set[fx.Node]) -> set[fx.Node]:
        """Attention reads grouped heads, and any layout, in place."""
        return self._with_ancestors(members, {one for one in self._sources(members) if name_of(one) == "clone"})

    def _attentions(self) -> Iterator[set[fx.Node]]:
        """PyTorch's fused kernels, where no backward pass needs their further results."""
        for node in filter(nodes.is_attention, self._cutter.order):
            results = [user for user in node.users if user.users]
            is_only_result = len(results) == 1 and results[0].target is operator.getitem and results[0].args[1] == 0
            if is_only_result and arguments_of(node)["dropout_p"] == 0 and _is_wanted(results[0]):
                members = self._with_copies({node, *results})
                # cuDNN's is as fast, unless it reads a mask or a copy.
                if "cudnn" not in name_of(node) or arguments_of(node)["attn_bias"] is not None or len(members) > 2:
                    yield members

    def _unfused_attention(self, group: list[fx.Node]) -> set[fx.Node] | None:
        """A softmax that is written out between two batched products."""
        before = {source for source in self._sources(group) if name_of(source) == "bmm"}
        after = {reader for node in group for reader in self._cutter.readers(node)} - set(group)
        has_softmax = {"amax", "exp", "sum"} <= set(map(name_of, group))
        if not has_softmax or [name_of(node) for node in (*before, *after)] != ["bmm", "bmm"]:
            return None
        is_plain = all(nodes.has_real_tensors(node) and _is_wanted(node) for node in before | after)
        return self._with_copies({*before, *group, *after}) if is_plain else None

    def _is_gemm(self, node: fx.Node) -> bool:
        if name_of(node) == "convolution" and self._has_channels_last:
            given = arguments_of(node)
            is_pointwise = given["weight"].meta["val"].shape[2:] == (1, 1) and not any(given["padding"])
            is_product = (
                is_pointwise and set(given["stride"]) == {1} and given["groups"] == 1 and not given["transposed"]
            )
        else:
            is_product = name_of(node) in ("mm", "addmm")
        return is_product and nodes.has_real_tensors(node) and _is_wanted(node)

    def _with_its_product(self, group: list[fx.Node]) -> set[fx.Node]:
        """Element-wise work, as the epilogue of the last product that it reads."""
        products = [
            source
            for source in self._sources(group)
            if self._is_gemm(source) and elements_of(source) == max(map(elements_of, group))
        ]
        if not products or not all(map(nodes.is_pointwise, group)) or all(map(nodes.is_widening, group)):
            return set()
        product = max(products, key=self._cutter.order.__getitem__)
        is_large = 2 * bytes_of(product) >= LEAST_BYTES[tensors_of(product)[0].device.type]
        return {product, *group} if is_large and not self._is_matvec(product) else set()

    def _is_matvec(self, node: fx.Node) -> bool:
        return name_of(node) in ("mm", "addmm") and self._is_gemm(node) and example_of(node.meta["val"].shape[0]) == 1

    def _matrix_vector_products(self) -> list[set[fx.Node]]:
        """Those of one vector, with a norm before them, and with the element-wise work that follows."""
        siblings: dict[tuple[fx.Node, ...], set[fx.Node]] = defaultdict(set)
        for node in filter(self._is_matvec, self._cutter.order):
            siblings[tuple(self._cutter.sources(_left_of(node)))].add(node)
        with_norms = []
        for products in siblings.values():
            extended = self._with_ancestors(products, self._work)
            with_norms.append(extended if any(map(nodes.is_reduction, extended - products)) else products)
        unclaimed = self._work.difference(*with_norms)
        return [self._with_epilogue(members, unclaimed) for members in with_norms]

    def _with_epilogue(self, members: set[fx.Node], unclaimed: set[fx.Node]) -> set[fx.Node]:
        """Unless it would leave more results than there are without it."""

        def results_of(some: set[fx.Node]) -> int:
            return sum(not some.issuperset(self._cutter.readers(node)) for node in some)

        grown = members
        for node in self._cutter.work:
            follows = node in unclaimed and nodes.is_pointwise(node) and not grown.isdisjoint(self._sources([node]))
            if follows and elements_of(node) <= max(map(elements_of, grown)) and not self._has_cycle(grown | {node}):
                grown = grown | {node}
        if results_of(grown) > results_of(members):
            return members
        unclaimed -= grown
        return grown


def _left_of(product: fx.Node) -> fx.Node:
    left = product.args[-2]
    assert isinstance(left, fx.Node)
    return left


def _is_wanted(node: fx.Node) -> bool:
    """In f32 only where PyTorch does without the tensor cores."""
    tensor, matmul = tensors_of(node)[0], torch.backends.cuda.matmul
    uses_tf32 = matmul.fp32_precision == "tf32" if hasattr(matmul, "fp32_precision") else matmul.allow_tf32
    is_plain_f32 = tensor.dtype == torch.float32 and not uses_tf32 and not has_convolution([node])
    return tensor.device.type in DEVICES and (tensor.dtype in (torch.bfloat16, torch.float16) or is_plain_f32)


def _is_large_in_f32(node: fx.Node) -> bool:
    """Such a product gains from the tensor cores alone."""
    if name_of(node) not in ("mm", "addmm", "bmm") or not nodes.has_real_tensors(node) or not _is_wanted(node):
        return False
    left = _left_of(node).meta["val"]
    return left.dtype == torch.float32 and 2 * elements_of(node) * example_of(left.shape[-1]) >= _LEAST_F32_OPERATIONS
