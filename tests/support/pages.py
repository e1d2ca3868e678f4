"""The web pages as tests use them: the app, a network between it and the browser, and what people do."""

import socket
import socketserver
import threading
from contextlib import ExitStack, contextmanager, suppress

from playwright.sync_api import expect

from closeread.questions import Question
from closeread.reviews import read_reviews
from rpgcm_cli.app.question_sets import QuestionSets
from rpgcm_cli.app.server import serving
from rpgcm_cli.config import load_config

# Its addresses are the app's own, so that nothing leaves the machine even if the text were to run.
MARKUP = (
    '<img src="/fetched"><b id="ran">曰</b> ![图](/fetched) [链](/fetched) **粗** &amp; $x$ '
    "${window.ran=1} {{value}} `q`"
)
PASSAGE = "子曰：“学而时习之，不亦说乎？有朋自远方来，不亦乐乎？人不知而不愠，不亦君子乎？”"
QUESTIONS = [
    Question(
        "q1", "“说”的意思是", ("说话", "喜悦", "劝说", "学说"), "B", PASSAGE, "孔子说：学了又按时温习……"
    ),
    Question("q2", f"问{MARKUP}", (f"甲{MARKUP}", "=1+1", "丙"), "C", f"文{MARKUP}", tags={"type": MARKUP}),
    Question("q3", "“愠”的意思是", ("恼怒", "温和"), "A", PASSAGE, background={"people": "孔子名丘"}),
]
PATIENCE = 60  # seconds, on a machine that other tests share


class App:
    """One server on one port, which a test may start again with other settings."""

    def __init__(self, folder, *usual):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        self.folder, self.usual, self.running, self.settings = folder, usual, ExitStack(), None
        self.run_dir, self.url = folder / "运行", f"http://127.0.0.1:{self.port}/"
        self.file, self.reviews = folder / "built" / "questions.jsonl", folder / "built" / "reviews.jsonl"

    def start(self, *settings):
        self.stop()
        self.config = load_config([f"run_dir={self.run_dir}", f"port={self.port}", *settings], "app")
        self.running.enter_context(serving(self.config, QuestionSets(self.config.data.path, self.run_dir)))
        self.settings = settings

    def stop(self):
        self.running.close()
        self.settings = None

    def saved(self, questions=QUESTIONS):
        reviews = read_reviews(self.reviews, questions)
        return [[(review.reviewer, review.answer or review.verdict) for review in its] for its in reviews]


class Tunnel(socketserver.ThreadingTCPServer):
    """Passes bytes to a port of this machine, as `ssh -L` does, and can be cut."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.url, self._port = f"http://127.0.0.1:{self.server_address[1]}/", port
        self._open, self._lost = set(), ()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @contextmanager
    def cut(self, lost=("requests", "responses")):
        self._lost = lost
        for connection in list(self._open):
            _hang_up(connection)
        try:
            yield
        finally:
            self._lost = ()

    def finish_request(self, browser, _):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as app:
            self._open.add(browser)
            threading.Thread(target=self._pass, args=("requests", browser, app), daemon=True).start()
            self._pass("responses", app, browser)
        self._open.discard(browser)

    def _pass(self, kind, source, target):
        with suppress(OSError):
            while (data := source.recv(2**16)) and kind not in self._lost:
                target.sendall(data)
        _hang_up(source)
        _hang_up(target)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def press(page, name):
    page.bring_to_front()  # or it is drawn once a second
    page.get_by_role("button", name=name, exact=True).click()


def refused(page, cause):
    toast = page.get_by_test_id("toast-body").filter(has_text=cause)
    expect(toast).to_be_visible()
    toast.get_by_test_id("toast-close").first.dispatch_event("click")


def choose(page, menu, option):
    page.get_by_label(menu).click()
    page.get_by_role("option", name=option).click()


def open_as(page, name, question=1):
    expect(page.get_by_role("note")).to_be_visible()
    page.get_by_label("Your name").fill(name)
    press(page, "Open")
    at(page, question)
    return page


def at(page, question):
    expect(page.locator(".progress")).to_contain_text(f"Question {question} of")


def upload(page, button, file):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(file)


def downloaded(page, button):
    with page.expect_download() as download:
        press(page, button)
    return download.value.path().read_text(encoding="utf-8-sig")
