"""The dashboard as people use it. The later tests change the pool."""

import os
import re
import signal

from playwright.sync_api import expect

import kuntur
from tests.browser.conftest import MACHINE, MARKUP
from tests.waiting import eventually

PAGES = {
    "": MARKUP,
    "jobs": MARKUP,
    "job?schedd=main&id=2.0": f"@{MACHINE}",
    "job?schedd=main&id=3.0": MARKUP,
    "machines": MACHINE,
    "shares": "Submitters",
    "routes": "Near",
    "events?types=held": MARKUP,
}
"""Each with some text that it comes to show."""


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))


def job_ids(page):
    return page.locator("tbody td:first-child")


def test_signing_in(stranger, pool):
    page = stranger
    page.goto("/")
    page.get_by_label("Token").fill("not-the-token")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not this dashboard's token")
    page.get_by_label("Token").fill(pool.link.partition("token=")[2])
    page.keyboard.press("Enter")
    expect(page).to_have_title("Overview · Kuntur")
    page.goto(pool.link)
    assert "token" not in page.url
    assert page.evaluate("document.cookie") == ""


def test_the_overview_has_the_pool_at_a_glance_even_if_a_file_is_lost_on_its_way(stranger, pool):
    page = stranger
    page.route("**/chart.js", lambda route: route.abort(), times=1)
    page.goto(pool.link)
    expect(card(page, "Running jobs").locator("strong")).to_have_text("1")
    expect(card(page, "Idle jobs").locator("strong")).to_have_text("69")
    expect(card(page, "Use").locator(".figure")).to_contain_text("75%3 of 4 CPUs")
    card(page, "Idle jobs").locator(".plot").press("ArrowRight")
    expect(page.locator(".tip")).to_contain_text("Idle69")
    page.get_by_role("link", name="1 held").click()
    expect(job_ids(page)).to_have_text(["3.0"])


def test_every_page_shows_markup_as_text_and_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    for address, text in PAGES.items():
        page.goto(f"/#/{address}")
        expect(page.locator("#view")).to_contain_text(text)
        assert page.locator("#view :is(img, #bold, u, i:not(:empty))").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address


def test_searching_and_paging_by_keyboard(page):
    page.goto("/#/jobs")
    expect(job_ids(page)).to_have_count(50)
    page.get_by_role("link", name="Next page").press("Enter")
    expect(job_ids(page)).to_have_count(21)
    page.keyboard.press("/")
    page.keyboard.type("part-69")
    expect(job_ids(page)).to_have_text(["3.69"])
    page.reload()
    expect(page.get_by_label("Search")).to_have_value("part-69")
    page.get_by_label("Constraint").fill("ProcId <")
    page.keyboard.press("Enter")
    expect(page.locator("#view")).to_contain_text("<constraint>:1")
    page.keyboard.type(" 5\n")
    expect(page.locator("#view")).to_contain_text("No job matches")


def test_a_job_has_its_why_and_its_timeline(page):
    page.goto("/#/jobs?in=history&status=failed")
    page.get_by_role("link", name="1.0").click()
    expect(card(page, "Why")).to_contain_text("Job 1.0 has finished: it exited with code 1.")
    steps = ["Submitted", "Route decided", "Matched", "Started", "Finished"]
    expect(card(page, "Timeline").locator("b")).to_have_text(steps)
    page.goto("/#/job?schedd=main&id=3.5")
    expect(card(page, "Why")).to_contain_text("Cpus > 99")
    expect(card(page, "Why")).to_contain_text("What would help")


def test_machines_sites_shares_and_routes(page):
    page.get_by_role("link", name="Machines").click()
    expect(card(page, MACHINE)).to_contain_text("CPUs3 of 4")
    expect(card(page, "Sites")).to_contain_text(f"<u>sitebatch {MARKUP}")
    card(page, MACHINE).get_by_role("link", name="Jobs").click()
    expect(job_ids(page)).to_have_text(["2.0"])
    page.get_by_role("link", name="Shares").click()
    expect(card(page, "Submitters")).to_contain_text(re.compile(r"75\.0%[\d.]+%"))
    page.get_by_role("link", name="Routes").click()
    expect(page.get_by_role("row", name="Near")).to_contain_text("Open0 of 7")


def test_dark_follows_the_system_until_the_button_says_otherwise(page):
    html, light, dark = page.locator("html"), "rgb(246, 246, 244)", "rgb(14, 16, 20)"
    expect(html).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(html).to_have_css("background-color", dark)
    page.get_by_role("button", name="Switch between").click()
    page.reload()
    expect(html).to_have_css("background-color", light)


def test_the_feed_is_live_and_a_second_schedd_is_searched_too(page, pool):
    page.goto("/#/events?types=job")
    expect(page.locator("#view")).to_contain_text("70 jobs by")
    other = pool.spawn("serve", "schedd", "--name", "other")
    eventually(lambda: len(pool.client.ads("Scheduler")) == 2, 120)
    with kuntur.SyncClient(pool.directory.path, schedd="other") as client:
        client.submit(executable="/bin/true", hold=True, count=13)
    expect(page.locator("#view")).to_contain_text("13 jobs by")
    page.goto("/#/jobs?status=held")
    expect(job_ids(page)).to_have_count(14)
    page.get_by_role("link", name="main").click()
    expect(job_ids(page)).to_have_text(["3.0"])
    other.terminate()


def test_an_open_page_says_when_the_pool_is_lost_and_comes_back_by_itself(page, pool):
    page.goto("/#/jobs?schedd=main&status=held")
    expect(job_ids(page)).to_have_text(["3.0"])
    os.kill(nats := pool.pid("nats"), signal.SIGSTOP)
    try:
        expect(page.locator("#notice")).to_contain_text("Lost the pool")
        expect(page.locator("#link")).to_have_text("Offline")
        expect(job_ids(page)).to_have_text(["3.0"])
    finally:
        os.kill(nats, signal.SIGKILL)
    os.kill(pool.pid("schedd"), signal.SIGKILL)
    pool.client.act("hold", ["3.1"])
    expect(job_ids(page)).to_have_text(["3.0", "3.1"])
    os.kill(pool.pid("web"), signal.SIGKILL)
    pool.client.act("remove", [3])
    expect(page.locator("#view")).to_contain_text("No job matches")
    expect(page.locator("#notice")).not_to_contain_text("Lost")
    expect(page.locator("#link")).to_have_text("Live")
