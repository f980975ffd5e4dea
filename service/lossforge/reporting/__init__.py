"""A model's report as one page that needs no script and no network."""

from lossforge.reporting.page import render_html

__all__ = ["render_html"]
