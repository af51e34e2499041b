"""Fitting the proposal to the density, from weighted pilot samples."""

from dataclasses import replace

import numpy as np

from bayesspec.arrays import Array, log_sum, without_nan
from bayesspec.solvers.grid.modes import Mode, find_bulk, importance, triangular
from bayesspec.solvers.grid.sobol.proposal import (
    LIGHTEST_STRETCH,
    Bend,
    Component,
    Margins,
    Normal,
    Proposal,
)
from bayesspec.solvers.grid.sobol.sample import Sample, Sampler
from bayesspec.solvers.grid.sobol.spine import find_spine
from bayesspec.solvers.grid.target import Density

_AMPLE_EFFICIENCY = 0.88

_MOST_COMPONENTS = 64
_MOST_PILOTS = 12
_SHAPES = np.array(
    [(LIGHTEST_STRETCH, 0)]
    + [(a, skew) for a in (4, 2.5, 1.7, 1.2) for skew in (-1.2, -0.6, -0.25, 0, 0.25, 0.6, 1.2)]
)


def adapt(density: Density, modes: list[Mode], rng: np.random.Generator) -> Proposal:
    """Laplace's approximation at each mode, moved to the moments; then bent if it must be."""
    d = density.dimension
    modes = [mode for mode in modes if importance(mode, modes[0]) >= -16]
    density.unsurveyed |= (
        sum(np.exp(importance(m, modes[0])) for m in modes[_MOST_COMPONENTS:]) > 2e-3
    )
    modes = modes[:_MOST_COMPONENTS]
    size = max(1024, density.affordable(2e-3, 0, 4096), 128 * d * (d > 8)) * min(len(modes), 4)
    size = min(size, max(density.remaining // 6, 128))

    def pilot(proposal: Proposal) -> Sample:
        return Sampler(density, proposal, rng, 1).start(size)

    sample = pilot(_laplace(modes))
    if sample.efficiency > _AMPLE_EFFICIENCY:
        return refitted(density, sample, flexible=False)
    if sample.efficiency < 0.1 and len(modes) == 1 and (bulk := find_bulk(density, rng)):
        sample = max(sample, pilot(_laplace([bulk])), key=lambda s: s.log_evidence)
    if straight := _along_spine(density, modes, sample.proposal.fitted[0].normal):
        rival = pilot(straight)
        # A pilot that has missed the neck, or all but the neck, may still have even weights.
        if (
            rival.efficiency > 0.5 * sample.efficiency
            or rival.log_evidence > sample.log_evidence + 1
        ):
            # However even its weights are, Laplace's tails are too light where the scale is large.
            sample = pilot(refitted(density, rival, flexible=True))

    best, idle = sample, 0
    for attempt in range(_MOST_PILOTS):
        size = min(2 * size, max(size, density.affordable(0.1, 4096, 32_768) * 8 // max(d, 12)))
        if size > density.remaining // 3 or not sample.effective_size:
            break
        flexible = attempt > 0 or 0.2 < sample.efficiency < 0.6 or bool(sample.proposal.spine)
        sample = pilot(refitted(density, sample, flexible=flexible))
        idle = 0 if sample.efficiency > 1.07 * best.efficiency or not flexible else idle + 1
        # A small pilot that has missed the hard part flatters its proposal.
        if sample.efficiency > best.efficiency * (0.8 if sample.size > 1.5 * best.size else 1):
            best = sample
        if best.efficiency > _AMPLE_EFFICIENCY or idle >= (1 + int(4 * (1 - best.efficiency))):
            break
    return best.proposal


def _along_spine(density: Density, modes: list[Mode], around: Normal) -> Proposal | None:
    spine = find_spine(density, around.mean, around.factor)
    if spine is None or not all(map(spine.passes, modes)):
        return None
    d = density.dimension
    return replace(_laplace([Mode(np.zeros(d), 0.0, np.eye(d), regular=True)]), spine=spine)


def _laplace(modes: list[Mode]) -> Proposal:
    shares = np.exp([mode.log_mass - modes[0].log_mass for mode in modes])
    stretch = 4.0 if len(modes[0].point) <= 8 else LIGHTEST_STRETCH
    return Proposal(
        [
            Component.around(share / shares.sum(), Normal(mode.point, mode.factor), stretch)
            for share, mode in zip(shares, modes, strict=True)
        ]
    )


def refitted(density: Density, sample: Sample, *, flexible: bool) -> Proposal:
    """One step of expectation and maximisation (Cappé et al., 2008)."""
    fitted, spine = sample.proposal.fitted, sample.proposal.spine
    points = sample.proposal.straightened(sample.points.reshape(sample.size, -1))[0]
    weights = _tempered(sample.log_ratios.ravel(), min(10 * density.dimension, sample.size / 8))
    claims = np.array([np.log(c.share) + c.log_pdf(points) for c in fitted])
    parts = weights * without_nan(np.exp(claims - log_sum(claims)))
    shares = np.maximum(parts.sum(axis=1), 1e-12)
    # Scales come first, so that the other coordinates' spreads can depend on them.
    order = (
        np.arange(density.dimension) if spine else np.argsort(~density.logarithmic, kind="stable")
    )
    components = []
    for old, part, share in zip(fitted, parts, shares / shares.sum(), strict=True):
        kept = part > 1e-9 * part.max()
        if kept.sum() < 4:
            components.append(replace(old, share=share))
            continue
        x, w = points[kept], part[kept] / part[kept].sum()
        component = Component.around(share, _moments(old.normal, x, w, order))
        components.append(_shaped(component, x, w) if flexible else component)
    if flexible:
        components += [guard for c in components if c.share > 0.05 for guard in c.guards()]
    return Proposal(components, spine)


def _tempered(log_ratios: Array, least: float) -> Array:
    """Weights, flattened until they amount to at least `least` points."""
    for power in 0.7 ** np.arange(40):
        weights = np.exp(power * (log_ratios - log_ratios.max()))
        weights /= weights.sum()
        if 1 / (weights**2).sum() >= least:
            break
    return np.asarray(weights)


def _gram(left: Array, right: Array) -> Array:
    """left.T @ right for tall arrays, without BLAS threads."""
    rows = max(1, 200_000 // (left.shape[1] * right.shape[1]))
    return np.asarray(
        sum(left[i : i + rows].T @ right[i : i + rows] for i in range(0, len(left), rows))
    )


def _moments(old: Normal, points: Array, weights: Array, order: Array) -> Normal:
    d = points.shape[1]
    z = old.whiten(points)
    mean = np.einsum("n,nd->d", weights, z)
    covariance = _gram((z - mean) * weights[:, None], z - mean)
    trust = 1 / (1 + d * (weights**2).sum())
    root = np.linalg.cholesky(trust * covariance + (1 - trust) * np.eye(d))
    factor = np.empty((d, d))
    factor[order] = triangular((old.factor @ root)[order])
    return Normal(old.colour(mean[None])[0], factor)


def _shaped(component: Component, points: Array, weights: Array) -> Component:
    y = component.normal.whiten(points)
    size = 1 / (weights**2).sum()
    bend = _bend(y, weights, size) if size > 30 * y.shape[1] else None
    if bend:
        y = bend.backward(y)[0]
    # Systematic resampling leaves few enough points to try every shape on.
    y = y[np.searchsorted(np.cumsum(weights), (np.arange(2000) + 0.5) / 2000)]
    fits = np.array([Margins.standardised(a, skew).log_pdfs(y).mean(axis=0) for a, skew in _SHAPES])
    fits[0] += 2 / min(size, 2000)
    margins = Margins.standardised(*_SHAPES[fits.argmax(axis=0)].T)
    return replace(component, bend=bend, margins=replace(margins, scale=1.04 * margins.scale))


def _bend(z: Array, weights: Array, size: float) -> Bend:
    features = Bend.features(z)
    gram = _gram(features * weights[:, None], features)
    means, log_sds = np.zeros((2, features.shape[1], z.shape[1]))
    for k in range(1, z.shape[1]):
        known = slice(0, 1 + 3 * k)
        means[known, k], log_sds[known, k] = _conditional(
            np.ascontiguousarray(features[:, known]), gram[known, known], z[:, k], weights, size
        )
    return Bend(means, log_sds)


def _conditional(
    x: Array, gram: Array, y: Array, weights: Array, size: float
) -> tuple[Array, Array]:
    """Coefficients of the mean and the log sd: from log residuals (Harvey, 1976), then scoring."""

    def fitted(coefficients: Array) -> Array:
        used = np.flatnonzero(coefficients)
        return np.einsum("nf,f->n", x[:, used], coefficients[used])

    log_sd = np.zeros(len(y))
    for step in range(4):
        if step % 3 == 0 or log_sd.std() > 0.4:
            precisions = weights * np.exp(-2 * log_sd)
            own = _gram(x * precisions[:, None], x) if step else gram
            mean = _regress(x, own, y, precisions, size)
        z = (y - fitted(mean)) * np.exp(-log_sd)
        change = np.log(z * z + 0.01) / 2 + 0.5 if step < 3 else np.minimum((z * z - 1) / 2, 8)
        scale = _regress(x, gram, log_sd + change, weights, size)
        log_sd = np.clip(fitted(scale), -12, 12)
        if not scale[1:].any():
            break
    scale[0] += np.log((weights * (y - fitted(mean)) ** 2 * np.exp(-2 * log_sd)).sum()) / 2
    return mean, scale


def _regress(x: Array, own: Array, y: Array, weights: Array, size: float) -> Array:
    """Weighted least squares by forward selection, from the constant. `own` is x's Gram matrix."""
    cross = np.einsum("n,nf->f", weights * y, x)
    gram = np.block([[own, cross[:, None]], [cross, (weights * y * y).sum()]])
    left, chosen, best = gram.copy(), [], 0
    while True:
        chosen.append(best)
        left -= np.outer(left[best], left[best]) / left[best, best]
        spare = np.diag(left)[:-1]
        gains = np.where(spare > 1e-6 * np.diag(gram)[:-1], left[-1, :-1] ** 2 / spare, 0)
        best = int(gains.argmax())
        if not gains[best] * size > 16 * max(left[-1, -1], 1e-12 * gram[-1, -1]):
            break
    coefficients = np.zeros(x.shape[1])
    coefficients[chosen] = np.linalg.solve(gram[np.ix_(chosen, chosen)], gram[chosen, -1])
    return coefficients
