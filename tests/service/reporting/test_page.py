import copy
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lossforge.reporting import render_html
from lossforge.reporting.chart import LARGEST, Scale
from lossforge.reporting.words import number, percent
from tests.support.trained import build
from tests.support.training import store

MARKUP = "\"'></svg><script>x</script><img src=x>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def bundle():
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    columns = {
        f"column {MARKUP}": np.where(x > 0, f"level {MARKUP}", "plain"),
        f"target {MARKUP}": np.where(x + random.normal(size=400) > 0, f"class {MARKUP}", "a"),
    }
    spec = {"segments": [f"column {MARKUP}"], "compare": True, "threshold": {"recall": 0.8}}
    return build(store(columns), f"target {MARKUP}", "focal", **spec)


def test_users_text_stays_text_and_nothing_is_fetched(bundle):
    html = render_html(f"name {MARKUP}", 3, bundle)
    page = Page(html)
    assert all(f"{kind} {MARKUP}" in page.text for kind in ("name", "column", "level", "target", "class"))
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert "url(" not in html and "@import" not in html


def test_the_page_shows_the_reports_figures(bundle):
    page, report = Page(render_html("m", 3, bundle)), bundle.report
    shown = [f"{report['metrics']['auc']:.4f}", report["comparison"]["verdict"], bundle.card.provenance.data_sha256]
    assert all(text in page.text for text in shown)
    assert page.tags.count("figure") >= 5


def test_a_bundle_without_a_report_still_has_a_page(bundle):
    assert "holds no report" in render_html("m", 1, replace(bundle, report={}))


def leaves(node):
    for key, child in list(node.items() if isinstance(node, dict) else enumerate(node[:1])):
        yield node, key
        if isinstance(child, dict | list):
            yield from leaves(child)


@pytest.mark.parametrize("odd", [None, -1.7e308])
def test_any_report_in_an_imported_bundle_gives_a_page(bundle, odd):
    report = copy.deepcopy(bundle.report)
    for node, key in leaves(report):
        kept, node[key] = node[key], odd
        assert "Provenance" in render_html("m", 1, replace(bundle, report=report)), key
        node[key] = kept


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.floats(-LARGEST, LARGEST, exclude_min=True, exclude_max=True), max_size=4), st.booleans())
def test_a_scale_holds_its_values_with_a_few_ticks(values, whole):
    scale = Scale(values, 0, 100, whole)
    assert all(0 <= scale(value) <= 100 for value in values)
    assert 1 <= len(scale.ticks(shares=False)) <= 12


def test_numbers_read_well():
    values = [None, 0.0, 0.123456, 12.0, 26_146.4, 1234.56, 3e-9]
    assert list(map(number, values)) == ["n/a", "0", "0.1235", "12", "26,146", "1,235", "3e\N{MINUS SIGN}09"]
    assert list(map(percent, [0.256, 0.0012])) == ["25.6%", "0.12%"]
