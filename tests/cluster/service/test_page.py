import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.service import TOKEN

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-gpu", "--disable-quic", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser):
    page, errors, urls = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: urls.append(request.url))
    yield page
    page.close()
    assert not errors
    assert all(url.startswith("http://127.0.0.1:") for url in urls)


def expect_ranking(page, side, hits):
    expect(page.locator(f"#{side} .score")).to_have_text([f"{hit.score:.4f}" for hit in hits])
    expect(page.locator(f"#{side} .id")).to_have_text([f"id {hit.id}" for hit in hits])
    expect(page.locator(f"#{side} .shard")).to_have_text([f"shard {hit.shard}" for hit in hits])


def test_search_compare_and_explain_by_keyboard(page, client, index):
    page.goto(str(client.base_url))
    expect(page.locator("#shards .ready")).to_have_count(2)
    page.locator("#k1").press("/")
    page.keyboard.type("tidal power\n")
    best, local = (index.search("tidal power", stats=stats) for stats in ("global", "local"))
    expect_ranking(page, "global", best)
    expect_ranking(page, "local", local)
    moved = sum(ours.id != theirs.id for ours, theirs in zip(best, local, strict=True))
    assert moved
    expect(page.locator("#local .move")).to_have_count(moved)
    expect(page.locator("#global mark").first).to_have_text("Tidal")
    expect(page.locator("#shards thead")).to_contain_text("df(tidal)")

    page.locator("#b").press("Home")
    expect_ranking(page, "global", index.search("tidal power", b=0))
    expect_ranking(page, "local", index.search("tidal power", b=0, stats="local"))
    page.locator("#local li[data-id='007'] summary").press("Enter")
    scores = [side.score for side in index.explain("tidal power", "007", b=0).by_stats.values()]
    for _ in "as left", "as the address bar restores it":
        total = page.locator("#local .explanation tbody tr").first.locator("td")
        expect(total).to_have_text([f"{round(score, 4):g}" for score in scores])
        expect(page.locator("#b")).to_have_value("0")
        page.reload()

    page.get_by_label("Compare").press("Space")
    expect(page.locator("#local")).to_be_hidden()
    page.get_by_label("Query").fill("unheard")
    page.keyboard.press("Enter")
    expect(page.locator("#summary")).to_have_text("No hits.")
    page.go_back()
    expect(page.get_by_label("Query")).to_have_value("tidal power")
    expect_ranking(page, "global", index.search("tidal power", b=0))


def test_documents_stay_text_on_a_narrow_screen(page, client):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(f"{client.base_url}/?q=bore&explain=global:markup")
    expect(page.locator("#global .title")).to_have_text("<script>window.ran = 1</script>")
    expect(page.locator("#global .snippet")).to_have_text("tidal <img src=x> bore")
    expect(page.locator(".explanation table")).to_be_visible()
    expect(page.locator("#shards table")).to_be_visible()
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.goto(f"{client.base_url}/?q=bore&explain=global:markup&weights=title=3")
    expect(page.locator(".explanation tr", has_text="weight of title").locator("td")).to_have_text(
        ["3", "3"]
    )
    page.goto(f"{client.base_url}/?q=bore&model=<b>x</b>")
    expect(page.get_by_role("alert")).to_contain_text("model is '<b>x</b>'")


def test_the_page_asks_for_the_token(page, start, index, monkeypatch):
    monkeypatch.setenv("SHARDRANK_API_TOKEN", TOKEN)
    page.goto(f"{start(index).base_url}/?q=coal")
    page.get_by_label("API token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect_ranking(page, "global", index.search("coal"))
    assert TOKEN not in page.url
