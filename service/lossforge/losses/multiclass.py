"""A loss on several margins as a loss on one: the log-odds of the true class against all the others."""

import numpy as np

from lossforge.runtime.arrays import Array


def true_class_odds(label: Array, margins: Array) -> tuple[Array, Array]:
    """For margins [classes, rows]: each row's log-odds, and each class's share of the wrong classes' probability."""
    true = (label.astype(np.intp), np.arange(len(label)))
    shares = np.array(margins, order="C")
    shares[true] = -np.inf
    top = shares.max(axis=0)
    shares -= top
    np.exp(shares, out=shares)
    total = shares.sum(axis=0)
    shares /= total
    return margins[true] - top - np.log(total), shares


def spread_over_classes(label: Array, shares: Array, gradient: Array, hessian: Array) -> tuple[Array, Array]:
    """The chain rule from the log-odds back to each class's margin: gradients, and the Hessian's diagonal."""
    true = (label.astype(np.intp), np.arange(len(label)))
    gradients = shares * -gradient
    hessians = shares * (shares * (hessian + gradient) - gradient)
    gradients[true], hessians[true] = gradient, hessian
    return gradients, hessians
