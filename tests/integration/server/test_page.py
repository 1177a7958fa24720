import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from lowres import Translator

SENTENCE = "The farmer helps the king."
MARKUP = '<img src="x" onerror="document.title=1">'


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        arguments = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=executable, args=arguments)


@pytest.fixture
def page(browser, server_url):
    """The page at phone width. It must request nothing from another origin, and raise no error."""
    page = browser.new_page(viewport={"width": 360, "height": 700})
    expect.set_options(timeout=30_000)
    urls = []
    errors = []
    page.on("request", lambda request: urls.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(server_url)
    expect(page.locator("#source-name")).to_have_text("English")
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.close()
    assert [url for url in urls if not url.startswith(server_url)] == []
    assert errors == []


def test_translate_and_correct_by_keyboard(page, demo_run, corrections_directory):
    (expected,) = Translator(demo_run.directory).translate([SENTENCE], "demo", spelling="natural")
    page.locator("#source").focus()
    page.keyboard.type(SENTENCE)
    expect(page.locator(".original")).to_have_text(SENTENCE)
    expect(page.locator(".translation")).to_have_text(expected)
    for key in ("Tab", "Tab", "Enter", "Control+A"):
        page.keyboard.press(key)
    correction = f"রাজা ꯅꯤꯡꯊꯧ राजा {MARKUP}"
    page.keyboard.insert_text(correction)
    page.keyboard.press("Enter")
    expect(page.locator(".status")).to_have_text("Correction saved")
    expect(page.locator(".translation")).to_have_text(correction)
    assert page.locator("img").count() == 0
    lines = (corrections_directory / "external/corrections.en-demo.jsonl").read_text().splitlines()
    assert json.loads(lines[-1]) == {"en": SENTENCE, "demo": correction, "origin": "correction"}


def test_markup_in_the_source_stays_text(page):
    page.locator("#source").fill(f"The king {MARKUP} helps the farmer.")
    expect(page.locator(".translation")).to_contain_text(MARKUP)
    page.get_by_text("Alternatives").click()
    expect(page.locator("details button").first).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def test_upload_gives_a_translated_download(page, demo_run, tmp_path):
    (expected,) = Translator(demo_run.directory).translate([SENTENCE], "demo", spelling="natural")
    (tmp_path / "film.srt").write_text(f"1\n00:00:01,000 --> 00:00:02,000\n{SENTENCE}\n")
    page.locator("#file").set_input_files(tmp_path / "film.srt")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download film.demo.srt").click()
    assert expected in download.value.path().read_text()
