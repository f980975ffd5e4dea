"""Draw docs/images/losses-*.png from the registry: `python scripts/draw_losses.py`. Needs the `bench` group."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from lossforge.losses import BUILT_IN, bind
from lossforge.schemas.losses import Objective

IMAGES = Path(__file__).parents[1] / "docs" / "images"
# By link: the margins to draw, the labels to draw them for, and the axis's name.
VIEWS = {
    "identity": (np.linspace(-3, 3, 301), [0], "prediction - label"),
    "logit": (np.linspace(-4, 4, 301), [0, 1], "margin"),
    "log": (np.log(np.linspace(0.3, 8, 301)), [2], "prediction, for a label of 2"),
}
NOT_DRAWN = ("mape", "late_fine")  # one needs a label above 0, and the other has a step

for link, (margins, labels, axis_name) in VIEWS.items():
    names = [name for name, loss in BUILT_IN.items() if loss.link == link and name not in NOT_DRAWN]
    columns = min(5, len(names))
    rows = -(-len(names) // columns)
    figure, axes = plt.subplots(rows, columns, figsize=(2.3 * columns, 2.1 * rows + 0.3), layout="constrained")
    for name, plot in zip(names, axes.flat, strict=True):
        loss = bind(Objective(loss=name, params={"level": 0.9} if name == "quantile" else {}))
        loss = loss.with_params(dict.fromkeys(loss.named("width"), 1.0))
        for label in labels:
            values = loss.values(np.full(len(margins), float(label)), margins[:, None], {})
            plot.plot(np.exp(margins) if link == "log" else margins, values, label=f"y = {label}")
        plot.set_title(name, fontsize=10)
        plot.spines[["top", "right"]].set_visible(False)
    if len(labels) > 1:
        axes.flat[0].legend(frameon=False)
    figure.supxlabel(axis_name, fontsize=10)
    figure.savefig(IMAGES / f"losses-{link}.png", dpi=90, metadata={"Software": None})
