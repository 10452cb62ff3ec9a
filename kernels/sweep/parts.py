"""The parts that the sweep's loops call on."""

from typing import NamedTuple

from hmrnn_core.kernels.chains.indexed import indexed_chain
from hmrnn_core.kernels.chains.protocol import Chain
from hmrnn_core.kernels.chains.shared import shared_chain
from hmrnn_core.kernels.sources.densities import densities
from hmrnn_core.kernels.sources.protocol import EmissionSource
from hmrnn_core.kernels.sources.symbols import symbols
from hmrnn_core.kernels.sweep.boundaries import Boundaries, chunk_boundaries
from hmrnn_core.kernels.sweep.conditions import Branches, is_indexed, reads_densities
from hmrnn_core.kernels.sweep.error_bounds import ErrorBound, error_bound
from hmrnn_core.kernels.sweep.filter_vjp import FilterVjp, filter_vjp
from hmrnn_core.kernels.sweep.history import History, history
from hmrnn_core.kernels.sweep.io import caller_io
from hmrnn_core.kernels.sweep.likelihood import Likelihood, likelihood
from hmrnn_core.kernels.sweep.ops import Ops
from hmrnn_core.kernels.sweep.outputs import Outputs, outputs


class Parts(NamedTuple):
    chain: Chain
    source: EmissionSource
    history: History
    likelihood: Likelihood
    error_bound: ErrorBound
    outputs: Outputs
    boundaries: Boundaries
    filter_vjp: FilterVjp


def make_parts(ops: Ops, branches: Branches) -> Parts:
    io = caller_io(ops, branches)
    chain = branches.choose_part(
        Chain, is_indexed, indexed_chain(ops, branches, io), shared_chain(ops, branches)
    )
    source = branches.choose_part(
        EmissionSource, reads_densities, densities(io), symbols(ops, branches)
    )
    return Parts(
        chain=chain,
        source=source,
        history=history(ops, branches, source),
        likelihood=likelihood(ops, chain),
        error_bound=error_bound(ops, branches, chain, source),
        outputs=outputs(ops, branches, io, chain),
        boundaries=chunk_boundaries(ops, branches),
        filter_vjp=filter_vjp(ops, branches, io),
    )
