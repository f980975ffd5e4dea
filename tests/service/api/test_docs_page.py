from playwright.sync_api import expect

from tests.support.browser import chromium, console


def test_the_docs_page_works_under_the_consoles_policy_and_calls_no_other_host(service):
    policies = [service.http.get(path).headers["Content-Security-Policy"] for path in ("/", "/docs")]
    assert policies[0] == policies[1]
    with chromium() as browser, console(browser, service.url) as page:
        page.goto("/docs")
        page.get_by_role("button", name="Authorize").first.click()
        page.get_by_label("auth-bearer-value").fill(service.key)
        page.get_by_role("button", name="Apply credentials").click()
        page.get_by_role("button", name="Close").click()

        submit = page.locator("#operations-jobs-submit_job")
        submit.locator(".opblock-summary-control").click()
        expect(submit).to_contain_text("asymmetric_squared")
        submit.get_by_role("tab", name="Schema").first.click()
        submit.get_by_role("button", name="Expand all").first.click()
        expect(submit).to_contain_text("Hold out the latest rows")

        losses = page.locator("#operations-losses-list_losses")
        losses.locator(".opblock-summary-control").click()
        losses.get_by_role("button", name="Try it out").click()
        losses.get_by_role("button", name="Execute").click()
        expect(losses.locator(".live-responses-table")).to_contain_text("focal")
