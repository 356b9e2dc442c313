"""Compilers read bytecode or source, and must find what they find untraced."""

import numba
import numpy as np
import torch


@numba.njit
def decorated(array):
    return (array * 2).sum()


def plain(array):
    return array[0] + 1


@torch.jit.script
def scripted(tensor: torch.Tensor):
    return tensor * 2 + 1


def helper(tensor):
    return tensor.relu() - 1


class Inner(torch.nn.Module):
    def forward(self, tensor):
        return helper(tensor) * 3


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Inner()
        self.activation = lambda tensor: tensor + 2

    def forward(self, tensor):
        def local(value):
            return value / 2

        return local(self.activation(self.inner(tensor)))


def backend(graph, _inputs):
    print("graph of", len(graph.graph.nodes))
    return graph.forward


def main():
    array, tensor = np.arange(3.0), torch.arange(3.0)
    print(decorated(array), numba.njit(plain)(array))
    print(scripted(tensor), torch.jit.script(Inner())(tensor))
    print(torch.jit.trace(Inner(), tensor)(tensor), torch.fx.symbolic_trace(Inner())(tensor))
    model = torch.compile(Model(), backend=backend, fullgraph=True)
    for _ in range(3):
        print(model(tensor))
    print(torch.vmap(helper)(tensor), torch.func.grad(lambda each: helper(each).sum())(tensor))
    print(np.flip(array))


if __name__ == "__main__":
    main()
