"""One app and one Chromium for all of these tests. Each leaves screenshots in its tmp_path."""

import os
import shutil

import pytest
from pages import PATIENCE, QUESTIONS, App
from playwright.sync_api import expect, sync_playwright
from scripted_server import scripted_server

from closeread.questions import write_questions

FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="package")
def llm():
    """A model that answers with whatever function a test gives it."""
    with scripted_server(lambda call: server.script(call)) as server:
        yield server


@pytest.fixture(scope="package")
def models(tmp_path_factory):
    """Where the app looks for its models. It loads each on first use, so a page's tests put it there."""
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="package")
def server(tmp_path_factory, models, llm):
    folder, before = tmp_path_factory.mktemp("app"), dict(os.environ)
    usual = [f"model.name={models / 'rpgcm'}", "llm.model=tuned", f"llm.base_url={llm.url}", "llm.retries=0"]
    app = App(
        folder,
        *usual,
        f"data.path={folder / 'built'}",
        f"read.models={models}",
        "upload_mb=1",
    )
    app.file.parent.mkdir()
    with app.running:
        yield app
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def app(server, llm):
    """With its usual settings, and no review or upload yet."""
    write_questions(server.file, QUESTIONS)
    server.reviews.unlink(missing_ok=True)
    shutil.rmtree(server.run_dir / "sets", ignore_errors=True)
    llm.calls.clear()
    if server.settings != server.usual:
        server.start(*server.usual)
    return server


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        is_root = os.geteuid() == 0
        with playwright.chromium.launch(
            executable_path=chromium, args=FLAGS, chromium_sandbox=not is_root
        ) as it:
            context = it.new_context(viewport={"width": 1200, "height": 800})  # one, for its cache of scripts
            context.set_default_timeout(1000 * PATIENCE)
            yield context


@pytest.fixture
def visit(browser, server, tmp_path):
    """A path -> its page. No page may ask another host for anything, or run or fetch what a text holds."""
    requested, pages, own = [], [], {"data:", "blob:"}

    def open_page(path, address=server.url):
        own.add(address)
        pages.append(page := browser.new_page())
        page.on("request", lambda request: requested.append(request.url))
        # What the server's policy blocks is never requested.
        page.on("console", lambda line: "Content Security" in line.text and requested.append(line.text))
        page.goto(address + path)
        expect(page.get_by_role("heading", level=1).first).to_be_visible()
        return page

    yield open_page
    for number, page in enumerate(pages):
        page.bring_to_front()
        page.screenshot(path=tmp_path / f"page{number}.png", full_page=True)
        ran = page.evaluate(
            "localStorage.clear(), window.ran || document.querySelector('#ran, [href*=fetched]')"
        )
        page.close()
        assert not ran
    assert [url for url in requested if not url.startswith(tuple(own)) or "fetched" in url] == []
