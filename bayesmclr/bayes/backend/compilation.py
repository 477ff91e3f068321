"""Compiling a PyMC model once for all data of the same kind.

nutpie's own compiler fixes the number of parameters, so a study with one more hit would miss numba's disk
cache. Here no shape is fixed: the cache on disk serves every study, and one function serves a whole process.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import ancestors, graph_replace, rewrite_graph
from pytensor.graph.basic import equal_computations

from bayesmclr.arrays import Floats

MODE, ROOT = "sampler_mode", "sampler_root"
"""Data for a model of one free matrix: the sampler then moves z, and each row is mode + root z."""


@dataclass(frozen=True, eq=False)
class _Functions:
    """The log density with its gradient, and the values of the variables. Both take parameters, then data."""

    graph: list[Any]
    shared: list[Any]
    density: Any
    values: Any

    @classmethod
    def of(cls, model: pm.Model) -> "_Functions":
        shared, point = _shared(model), pt.dvector("point")
        parameters = model.value_vars
        shapes = [pt.lvector() for _ in parameters]
        bounds = pt.lvector("bounds")
        parts = [
            pt.specify_shape(
                point[bounds[k] : bounds[k + 1]].reshape(shape, ndim=value.ndim), value.type.shape
            )
            if value.ndim
            else point[bounds[k]]
            for k, (value, shape) in enumerate(zip(parameters, shapes, strict=True))
        ]
        inputs = [variable.type() for variable in shared]
        logp = rewrite_graph(
            model.logp(), include=["canonicalize", "stabilize", "local_remove_check_parameter"]
        )
        gradient = pt.concatenate([part.ravel() for part in pt.grad(logp, parameters)])
        values = model.replace_rvs_by_values(model.free_RVs + model.deterministics)

        def compiled(outputs: list[Any]) -> Any:
            outputs = graph_replace(outputs, dict(zip(parameters, parts, strict=True)), strict=False)
            outputs = graph_replace(outputs, dict(zip(shared, inputs, strict=True)), strict=False)
            arguments = [point, bounds, *shapes, *inputs]
            return pytensor.function(arguments, outputs, mode="NUMBA", on_unused_input="ignore").vm.jit_fn

        return cls(_graph(model), shared, compiled([logp, gradient]), compiled(values))

    def serve(self, model: pm.Model) -> bool:
        """Whether `model` differs from the compiled one in its data alone."""
        graph, shared = _graph(model), _shared(model)
        return (
            [variable.name for variable in graph] == [variable.name for variable in self.graph]
            and [variable.type for variable in shared] == [variable.type for variable in self.shared]
            and equal_computations(graph, self.graph, _shared(model, True), _roots(self.graph, True))
        )


def _graph(model: pm.Model) -> list[Any]:
    return model.basic_RVs + model.potentials + model.deterministics


def _roots(graph: Sequence[Any], generators: bool) -> list[Any]:
    shared = [variable for variable in ancestors(graph) if isinstance(variable, SharedVariable)]
    return [variable for variable in shared if generators or isinstance(variable.type, pt.TensorType)]


def _shared(model: pm.Model, generators: bool = False) -> list[Any]:
    observed = [model.rvs_to_values[variable] for variable in model.observed_RVs]
    return _roots(_graph(model) + observed, generators)


_COMPILED: list[_Functions] = []


class Compiled:
    """A model as functions of one flat vector of unconstrained parameters.

    Every free variable needs named dimensions, and a transform that keeps its shape.
    """

    def __init__(self, model: pm.Model) -> None:
        functions = next((known for known in _COMPILED if known.serve(model)), None)
        if functions is None:
            _COMPILED.append(functions := _Functions.of(model))
        self._functions = functions
        self.names = [variable.name for variable in model.free_RVs + model.deterministics]
        self.dims = {name: list(model.named_vars_to_dims.get(name, ())) for name in self.names}
        shapes = [[len(model.coords[dim]) for dim in self.dims[free.name]] for free in model.free_RVs]
        bounds = np.cumsum([0, *(np.prod(shape, dtype=np.int64) for shape in shapes)])
        self.size = int(bounds[-1])
        data = [np.array(variable.get_value(borrow=True), order="C") for variable in _shared(model)]
        self._arguments = (bounds, *(np.array(shape, np.int64) for shape in shapes), *data)
        self._whitening = [model[name].get_value() for name in (MODE, ROOT) if name in model.named_vars]

    def _parameters(self, point: Floats) -> Floats:
        if not self._whitening:
            return point
        mode, root = self._whitening
        return (mode + np.matvec(root, point.reshape(mode.shape))).ravel()

    def density(self, point: Floats) -> tuple[float, Floats]:
        """The log density and its gradient."""
        logp, gradient = self._functions.density(self._parameters(point), *self._arguments)
        if self._whitening:
            mode, root = self._whitening
            gradient = np.vecmat(gradient.reshape(mode.shape), root).ravel()
        return float(logp), gradient

    def values(self, points: Floats) -> dict[str, Floats]:
        """The free and the deterministic variables at `points`, of shape (chains, draws, size)."""
        found = [
            self._functions.values(self._parameters(point), *self._arguments)
            for point in points.reshape(-1, self.size)
        ]
        columns = (np.array(column) for column in zip(*found, strict=True))
        return {
            name: column.reshape(points.shape[:2] + column.shape[1:])
            for name, column in zip(self.names, columns, strict=True)
        }
