"""Each feature's density within each class is a sum of normal kernels, one on each bin."""

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import exp, log, pow
from cython.cimports.streamnb.likelihoods.base import Smoothing
from cython.cimports.streamnb.likelihoods.gaussian import LOG_SQRT_TAU, GaussianLikelihood, log_bell
from cython.cimports.streamnb.likelihoods.numeric import NumericLikelihood
from cython.cimports.streamnb.likelihoods.panel import Panel
from cython.cimports.streamnb.statistics.classes import Classes
from cython.cimports.streamnb.statistics.sketch import Sketch, Sketches, bins_below

NEGLIGIBLE = cython.declare(cython.double, -40)  # exponent, beside that of the nearest kernel


@cython.cfunc
@cython.exceptval(check=False)
def log_kernel_sum(sketch: cython.pointer[Sketch], value: float, precision: float) -> float:
    """Sums outwards from the nearest bin, whose exponent is factored out against underflow."""
    size: Py_ssize_t = cython.cast(Py_ssize_t, sketch.size)
    above: Py_ssize_t = bins_below(sketch, value)
    nearest: float = max(
        log_bell(value - sketch.bins[max(above - 1, 0)].mean, precision),
        log_bell(value - sketch.bins[min(above, size - 1)].mean, precision),
    )
    total: float = 0
    step: Py_ssize_t
    for step in range(-1, 2, 2):
        i: Py_ssize_t = above if step > 0 else above - 1
        while 0 <= i < size:
            exponent: float = log_bell(value - sketch.bins[i].mean, precision) - nearest
            if exponent < NEGLIGIBLE:
                break
            total += sketch.bins[i].weight * exp(exponent)
            i += step
    return nearest + log(min(max(total / sketch.moment.weight, 1e-300), 1e300))


@cython.final
@cython.cclass
class KernelLikelihood(GaussianLikelihood):
    bandwidth: float

    def __init__(self, classes: Classes, fading: bool, bandwidth: float) -> None:
        GaussianLikelihood.__init__(self, classes, Sketches(fading))
        self.bandwidth = bandwidth

    @cython.cfunc
    def score(self, smoothing: Smoothing, out: p_double) -> cython.int:
        means: p_double = self.workspace.take(2 * self.classes.size)
        precisions: p_double = means + self.classes.size
        i: Py_ssize_t
        c: Py_ssize_t
        for i in range(self.event.size):
            row: Py_ssize_t = self.event.features[i].row
            if not self.fit(row, smoothing, means, precisions):
                continue
            value: float = self.event.features[i].value
            for c in range(self.classes.size):
                sketch: cython.pointer[Sketch] = cython.cast(
                    cython.pointer[Sketch], self.moments.moment(row, c)
                )
                variance: float = 1 / precisions[c]
                if sketch.size and sketch.moment.weight > 0:
                    # Scott's rule, but never so narrow that the gaps between bins show.
                    events: float = max(sketch.moment.weight / self.classes.scale, 1)
                    variance *= self.bandwidth * self.bandwidth * pow(events, -0.4)
                    variance = max(variance, sketch.width * sketch.width / 4, 1e-300)
                    out[c] += log_kernel_sum(sketch, value, 1 / variance)
                else:
                    out[c] += log_bell(value - means[c], 1 / variance)
                out[c] -= log(variance) / 2 + LOG_SQRT_TAU
        return 0

    @cython.cfunc
    def score_panel(
        self, smoothing: Smoothing, panel: Panel, out: p_double, stride: Py_ssize_t
    ) -> cython.int:
        return NumericLikelihood.score_panel(self, smoothing, panel, out, stride)
