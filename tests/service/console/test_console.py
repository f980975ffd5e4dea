import polars as pl
import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, console, download, sign_in
from tests.support.loans import MARKUP, loans
from tests.support.service import ok

DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.querySelector(".drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, service):
    with console(browser, service.url) as page:
        sign_in(page, service.key)
        yield page


@pytest.fixture(scope="module")
def dataset(service):
    return service.upload(loans().write_csv())


@pytest.fixture(scope="module")
def versions(service, dataset):
    spec = {"model": "console-pair", "columns": {"id": ["loan"]}, "booster": {"rounds": 15}}
    return [service.card(service.train(dataset, "default", loss, **spec)) for loss in ("logistic", "focal")]


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def test_its_files_need_no_key_and_carry_the_policy(service):
    with service.client() as stranger:
        page = stranger.get("/")
        assert "script-src 'self';" in page.headers["content-security-policy"]
        assert "unsafe" not in page.headers["content-security-policy"]
        assert stranger.get("/", headers={"If-None-Match": page.headers["etag"]}).status_code == 304
        assert stranger.get("/console/..%2F__init__.py").status_code == 404


def test_from_a_dropped_file_to_a_scored_one(page, service):
    page.locator(".drop").wait_for()
    page.evaluate(DROP, [f"{MARKUP}.csv", loans().write_csv()])
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{MARKUP}.csv")
    expect(page.get_by_role("row").filter(has_text=MARKUP)).to_contain_text("categorical")

    link(page, "Train a model").click()
    page.get_by_label("Model name").fill("console-path")
    page.get_by_text("4 features").click()
    page.get_by_label("Role of branch, floor").select_option("Ignore")
    page.get_by_label("focal").check()
    page.get_by_label("alpha", exact=True).fill("0.6")
    page.get_by_label("Most rounds").fill("12")
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_role("img", name="Loss after each round by round: Held-out rows from")).to_be_visible()

    link(page, "Read the report").click()
    spec = service.card("console-path")["spec"]
    assert spec["objective"]["params"] == {"alpha": 0.6, "gamma": 2}
    assert (spec["columns"]["id"], spec["columns"]["ignore"]) == (["loan"], ["branch, floor"])
    report = page.frame_locator("iframe")
    expect(report.get_by_role("table").get_by_text(MARKUP).first).to_be_visible()
    expect(report.locator("body")).to_have_css("margin-top", "0px")

    link(page, "Trees").click()
    expect(page.locator(".tree").get_by_text(MARKUP).first).to_be_attached()
    root = ok(service.http.get("/v1/models/console-path/trees"))["trees"][1]
    page.get_by_label("Tree (1 to").fill("2")
    expect(page.locator("summary").first).to_contain_text(f"gain {root['gain']:.4g}")

    link(page, "Score").click()
    page.get_by_label("Columns to keep").fill(MARKUP)
    page.evaluate(DROP, ["short.csv", loans().drop("income").write_csv()])
    expect(page.get_by_role("alert")).to_contain_text("income")
    page.evaluate(DROP, ["loans.csv", loans().write_csv()])
    expect(page.get_by_role("cell", name="<b>east</b>").first).to_be_visible()
    expected = service.batch("console-path", loans().write_csv(), keep=MARKUP)
    assert pl.read_csv(download(page, "Download CSV")).equals(expected)
    assert download(page, "Export").read_bytes() == service.http.get("/v1/models/console-path/export").content


def test_curves_follow_the_parameters(page):
    link(page, "Losses").click()
    page.get_by_label("A number").check()
    page.get_by_label("asymmetric_squared").check()
    # The actual value is 10 and predictions run from 0 to 20, so the ends are 100 times `under` and `over`.
    page.get_by_label("under", exact=True).fill("3")
    expect(page.get_by_role("img", name="Loss by prediction: Value from 300 to 100")).to_be_visible()
    page.get_by_label("Slide over").press("End")
    expect(page.get_by_role("img", name="Gradient by prediction: Value from \N{MINUS SIGN}60 to 2,000")).to_be_visible()
    page.get_by_label("under", exact=True).fill("-1")
    expect(page.get_by_role("alert")).to_contain_text("under")
    page.get_by_label("quantile").check()
    page.get_by_label("level", exact=True).fill(".9, .2")
    expect(page.get_by_role("img", name="Gradient by prediction: Level 0.2 from")).to_be_visible()
    page.get_by_label("Your own formula").check()
    # What a formula predicts is not known yet, so it is drawn by its margin, from -3 to 6 around a value of 3.
    expect(page.get_by_role("img", name="Loss by margin z: Value from 144 to 9")).to_be_visible()


def test_every_built_in_loss_can_be_drawn(page, service):
    tasks = {"binary": "Two classes", "regression": "A number", "multiclass": "More classes"}
    link(page, "Losses").click()
    for loss in ok(service.http.get("/v1/losses"))["items"]:
        page.get_by_label(tasks[loss["task"]]).check()
        page.get_by_label(loss["name"], exact=True).check()

        def for_this_loss(response, name=loss["name"]):
            return f'"loss":"{name}"' in (response.request.post_data or "")

        with page.expect_response(for_this_loss) as answer:
            page.locator("code.formula").dispatch_event("input")
        assert answer.value.ok, answer.value.text()
        assert None not in answer.value.json()["loss"]


def test_versions_are_compared_and_an_alias_is_moved(page, service, versions):
    page.goto("/#/models/console-pair/versions")
    cells = page.get_by_role("region", name="Comparison").get_by_role("row", name="Log loss").get_by_role("cell")
    expect(cells).to_contain_text([f"{version['metrics']['log_loss']:.4g}" for version in versions])
    page.get_by_label("Alias", exact=True).fill("live")
    page.get_by_label("Points at").select_option("Version 1")
    page.get_by_role("button", name="Move alias").click()
    expect(page.get_by_role("row", name="console-pair@1")).to_contain_text("live")
    assert service.card("console-pair@live")["version"] == 1


def test_a_running_job_draws_its_curve_and_can_be_cancelled(page, service, dataset):
    endless = {"booster": {"rounds": 20_000}, "validation": {"folds": 20, "patience": 100_000}}
    job = service.submit(service.spec(dataset, "income", "squared", **endless))
    try:
        page.goto(f"/#/jobs/{job['id']}")
        expect(page.get_by_role("img", name="Loss after each round")).to_be_visible()
        page.get_by_role("button", name="Cancel").click()
        expect(page.get_by_text("The job was cancelled")).to_be_visible()
    finally:
        service.http.post(f"/v1/jobs/{job['id']}/cancel")


def test_refusals_are_shown(page, dataset):
    page.goto(f"/#/data/{dataset['id']}/train")
    page.get_by_label("Positive class").fill("<i>maybe</i>")
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_role("alert")).to_contain_text("<i>maybe</i>")
    page.goto("/#/models/absent")
    expect(page.get_by_role("alert")).to_contain_text("absent")


def test_a_wrong_or_revoked_key_leads_to_signing_in(browser, service):
    key = service.new_key("read")
    with console(browser, service.url) as page:
        page.get_by_label("API key").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("unknown")
        sign_in(page, key["key"])
        page.locator(".drop").wait_for()
        ok(service.http.delete(f"/v1/keys/{key['id']}"))
        link(page, "Models").click()
        expect(page.get_by_role("alert")).to_contain_text("revoked")
        expect(page.get_by_label("API key")).to_be_focused()
        assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_training_needs_no_mouse(page, service):
    def tab_to(control):
        control.wait_for()
        for _ in range(30):
            page.keyboard.press("Tab")
            if control.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {control}")

    # Listening first, since a chooser that opens before the browser has been told to hand it over is missed.
    with page.expect_file_chooser() as chooser:
        tab_to(page.get_by_label("Drop a file"))
        page.keyboard.press("Space")
    chooser.value.set_files({"name": "keys.csv", "mimeType": "text/csv", "buffer": loans().write_csv().encode()})
    tab_to(link(page, "Train a model"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_label("Model name"))
    page.keyboard.type("console-keys")
    tab_to(page.get_by_label("logistic"))
    page.keyboard.press("ArrowRight")
    tab_to(page.get_by_label("Most rounds"))
    page.keyboard.type("3\n")
    tab_to(link(page, "Read the report"))
    assert service.card("console-keys")["loss"] == "weighted_cross_entropy"


def test_nothing_overflows_a_narrow_screen(browser, service, dataset, versions):
    data, model = f"data/{dataset['id']}", "models/console-pair"
    last_to_appear = {"data": "table", data: "table", f"{data}/train": "canvas", "jobs": "table", "models": "table"}
    last_to_appear |= {f"jobs/{versions[0]['job']}": "canvas", model: "iframe.ready", f"{model}/trees": ".tree"}
    last_to_appear |= {f"{model}/versions": "canvas", f"{model}/score": ".drop"}
    with console(browser, service.url, viewport={"width": 360, "height": 700}, color_scheme="dark") as page:
        sign_in(page, service.key)
        for address, selector in last_to_appear.items():
            page.goto(f"/#/{address}")
            page.locator(selector).first.wait_for()
            assert page.evaluate("document.documentElement.scrollWidth") == 360, address


def test_the_browser_refuses_to_make_markup_from_a_string(browser, service):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(service.url)
        attempt = "() => { try { document.body.innerHTML = '<b>x</b>' } catch (error) { return error.name } }"
        assert page.evaluate(attempt) == "TypeError"


def test_other_kinds_of_job_show_their_results(page, service, dataset, versions):
    def open_job(kind):
        page.goto(f"/#/jobs/{service.run({'kind': kind, 'model': 'console-pair', 'dataset': dataset['id']})['id']}")

    open_job("evaluate")
    expect(page.get_by_role("term").first).to_have_text("AUC")
    open_job("drift")
    expect(page.get_by_role("row").filter(has_text=MARKUP)).to_contain_text("stable")
    open_job("score")
    assert pl.read_csv(download(page, "Download the predictions"))["loan"].equals(loans()["loan"])
