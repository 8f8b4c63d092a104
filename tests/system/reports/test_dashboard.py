"""The dashboard in headless Chromium."""

import http.server
import json
import os
import subprocess
import threading

import pytest
from box import ROOT, wait_until
from google.protobuf import message_factory
from test_metrics import get, program, site_of
from worker_client import describe, serve_fixture  # noqa: F401

pytestmark = pytest.mark.extended

HOSTILE = '<img src=x onerror="window.owned=1"><script>window.owned=1'


class Browser:
    """One tab, driven through the DevTools protocol on a pipe. It can reach nothing but loopback."""

    def __init__(self, home):
        flags = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--remote-debugging-pipe",
            f"--user-data-dir={home}",
        ]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", program("chromium"), *flags],
            env={"PATH": os.environ["PATH"], "HOME": str(home)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.session, self.calls, self.unread = {}, 0, b""
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)

    def call(self, method, **params):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            while b"\0" not in self.unread:
                more = self.process.stdout.read1()
                assert more, "Chromium has ended"
                self.unread += more
            text, self.unread = self.unread.split(b"\0", 1)
            if (answer := json.loads(text)).get("id") == self.calls:
                assert "error" not in answer, answer
                return answer["result"]

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, text):
        """Returns all that the page says."""
        return wait_until(lambda: text in (page := self.evaluate("document.body?.innerText ?? ''")) and page)

    def visit(self, url, text):
        self.call("Page.navigate", url=url)
        return self.wait_for(text)

    def close(self):
        self.process.stdin.close()
        try:
            self.process.wait(10)
        finally:
            self.process.kill()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


def dashboard_of(box):
    return box.launch("dashboard").stdout.decode().strip()


def test_page_shows_a_build_and_keeps_hostile_words_as_text(simple, browser):
    name = os.fsdecode(HOSTILE.encode() + b"\xff.c")
    simple.put(name, '#include "value.h"\nint g(void) { return VALUE; }\n')
    (simple.work / "bad.c").write_bytes(b"#error </pre>" + HOSTILE.encode() + b"\xfe\n")
    assert simple.run(simple.kiln, "gcc", "-c", name, "-o", "b.o").returncode == 0
    simple.put("value.h", "#define VALUE 2\n")
    assert simple.run(simple.kiln, "gcc", "-c", name, "-o", "b.o").returncode == 0
    assert simple.launch("gcc -c bad.c").returncode == 1

    browser.visit(dashboard_of(simple), "Failures")
    cards = browser.evaluate(
        "Object.fromEntries([...document.querySelectorAll('h2')]"
        ".map(title => [title.firstChild.data, title.parentNode.innerText]))"
    )
    assert HOSTILE + "\ufffd.c" in cards["Costliest files"]
    assert "</pre>" + HOSTILE in cards["Failures"]
    assert "value.h" in cards["Costliest headers"] and "value.h" in cards["Causes of misses"]
    assert "local" in cards["Workers"]
    assert browser.evaluate("document.querySelectorAll('.bar').length") == 2
    assert browser.evaluate("[window.owned, document.images.length, document.scripts.length]") == [None, 0, 1]
    # The policy lets the page's own style through, and no markup from strings.
    assert browser.evaluate("getComputedStyle(document.querySelector('.bar')).position") == "absolute"
    assert browser.evaluate("try { document.body.innerHTML = '<b>' } catch (error) { error.name }") == "TypeError"


def test_page_follows_a_running_compile(simple, browser):
    browser.visit(dashboard_of(simple), "Idle.")
    simple.wrapper("slow/gcc", "gcc", before='case "$*" in *a.c*) until [ -e open ]; do sleep 0.02; done; esac')
    compiling = simple.start("slow/gcc -c a.c")
    assert "Idle." not in browser.wait_for("work/a.c")
    simple.put("open", "")
    assert compiling.wait(60) == 0
    assert "Idle." in browser.wait_for("0 hit, 1 missed")


def test_data_needs_the_secret(simple):
    assert simple.launch("gcc -c a.c").returncode == 0
    site, secret = dashboard_of(simple).split("#")
    assert site.startswith("http://127.0.0.1:") and secret not in get(site)[1]
    wrong = ("", secret[:-1], secret + "0", secret[::-1])
    assert {get(site + "data", Authorization=f"Bearer {guess}")[0] for guess in wrong} == {401}
    assert "a.c" in get(site + "data", Authorization=f"Bearer {secret}")[1]


def test_long_journal_makes_a_short_answer(simple, browser):
    kind = describe(["proto/journal.proto"], ROOT).FindMessageTypeByName("kiln.pb.Event")
    event = message_factory.GetMessageClass(kind)(outcome="LOCAL", compiler=b"/usr/bin/gcc")
    change = event.changes.add(kind="header")
    records = []
    for number in range(100_000):
        event.compile = event.started_ns = 10**18 + number * 10**6
        event.ended_ns, event.work_us = event.started_ns + 8 * 10**6, 8000 + number
        event.source, change.name = b"/src/%d.c" % number, b"/src/%d.h" % number
        records += [event.ByteSize().to_bytes(4, "little"), event.SerializeToString()]
    url = dashboard_of(simple)
    (store,) = simple.cache.glob("store-*")
    (store / "journal").mkdir(exist_ok=True)
    (store / "journal/000000000000").write_bytes(b"".join(records))
    site, secret = url.split("#")
    assert len(get(site + "data", Authorization=f"Bearer {secret}")[1]) < 300_000
    page = browser.visit(url, "0 hit, 100000 missed")
    assert "without the 98500 shortest" in page and "src/99999.c" in page and "src/99999.h" in page


class Stranger(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<body>stranger")


def test_page_of_another_origin_reads_nothing_even_with_the_secret(simple, browser):
    url = dashboard_of(simple)
    site, secret = url.split("#")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Stranger) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            browser.visit(f"http://127.0.0.1:{server.server_port}/", "stranger")

            def fetched(address, options="{}"):
                return browser.evaluate(f"fetch('{address}', {options}).then(() => 'read', () => 'refused')")

            assert fetched("/") == "read"
            assert fetched(site + "data", f"{{headers: {{Authorization: 'Bearer {secret}'}}}}") == "refused"
            assert fetched(site + "metrics") == fetched(site + "metrics", "{mode: 'no-cors'}") == "refused"
            browser.evaluate(
                "new Promise(onload => document.body.append("
                f"Object.assign(document.createElement('iframe'), {{src: '{url}', onload}}))).then(() => 0)"
            )
            (frame,) = browser.call("Page.getFrameTree")["frameTree"]["childFrames"]
            assert frame["frame"]["url"].startswith("chrome-error:")
        finally:
            server.shutdown()
    for path in ("", "metrics"):
        page = browser.visit(site.replace("127.0.0.1", "rebound.test") + path, "by its IP address")
        assert "kiln" not in page


def test_workers_page_asks_for_a_token(serve, box, browser):
    tokens = box.put("tokens", "read-write writer\nread-only looker\n")
    client = serve("--http", "127.0.0.1:0", "--tokens", tokens, "--name", HOSTILE)
    client.headers = [("authorization", "Bearer writer")]
    client.succeed("true")
    assert HOSTILE not in browser.visit(site_of(client.worker), "needs a token")
    browser.evaluate("document.getElementById('token').value = 'looker'; document.querySelector('button').click()")
    page = browser.wait_for("Recent actions")
    assert HOSTILE in page and "0 hit, 1 missed" in page
    assert browser.evaluate("[document.querySelectorAll('.bar').length, document.images.length]") == [1, 0]
