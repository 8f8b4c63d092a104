"""/metrics as a real Prometheus sees it, the files in deploy/monitoring, and who may read a worker's site."""

import contextlib
import http.client
import json
import re
import shutil
import socket
import ssl
import subprocess
from urllib.parse import quote, urlsplit

import pytest
from box import ROOT, wait_until
from needs import unavailable
from outside_servers import free_ports
from worker_client import GATED, serve_fixture, wait_at_gates  # noqa: F401
from workers import make_certificates

MONITORING = ROOT / "deploy/monitoring"


def program(name):
    return shutil.which(name) or unavailable("run tests/tools/monitoring.sh")


def get(url, tls=None, method="GET", **headers):
    parts = urlsplit(url)
    options = {"context": tls} if tls else {}
    connect = http.client.HTTPSConnection if tls else http.client.HTTPConnection
    connection = connect(parts.netloc, timeout=30, **options)
    try:
        connection.request(method, f"{parts.path}?{parts.query}", headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def site_of(worker):
    return wait_until(lambda: re.search(r"dashboard on (\S+)\n", worker.log.read_text()))[1]


def samples(url, **options):
    status, text = get(url + "metrics", **options)
    assert status == 200
    return {name: float(value) for name, value in re.findall(r"(?m)^(kiln.*) (\S+)$", text)}


@pytest.mark.extended
def test_prometheus_scrapes_what_the_rules_and_panels_name(simple, serve):
    worker = serve.worker("--http", "127.0.0.1:0")
    daemon_port, port = free_ports(2)
    simple.use_farm(worker.url, jobs=0, http_port=daemon_port, send_toolchain="true")
    simple.put("secret-name.c", "int f(void) { return 1; }\n")
    for _ in range(2):
        assert simple.launch("gcc -c secret-name.c").returncode == 0
    targets = {"kiln-daemon": f"127.0.0.1:{daemon_port}", "kiln-worker": urlsplit(site_of(worker)).netloc}
    jobs = [{"job_name": job, "static_configs": [{"targets": [target]}]} for job, target in targets.items()]
    config = simple.put("config", json.dumps({"global": {"scrape_interval": "200ms"}, "scrape_configs": jobs}))
    flags = [f"--config.file={config}", f"--web.listen-address=127.0.0.1:{port}", "--storage.tsdb.path=series"]
    simple.started.append(subprocess.Popen([program("prometheus"), *flags], cwd=simple.work, env=simple.env))

    def query(expression):
        status, text = get(f"http://127.0.0.1:{port}/api/v1/query?query={quote(expression)}")
        assert status == 200, text
        return [float(series["value"][1]) for series in json.loads(text)["data"]["result"]]

    def is_ready():
        try:
            return get(f"http://127.0.0.1:{port}/-/ready")[0] == 200
        except OSError:
            return False

    wait_until(is_ready)
    wait_until(lambda: query("up") == [1, 1])
    assert query('kiln_compiles_total{outcome=~"hit|miss"}') == [1, 1]
    assert query('kiln_worker_actions_total{tool="gcc",outcome="succeeded"}') == [1]

    panels = json.loads((MONITORING / "grafana.json").read_text())["panels"]
    expressions = [target["expr"] for panel in panels for target in panel["targets"]]
    for expression in expressions:
        query(expression.replace("$__rate_interval", "1m"))
    text = "\n".join([*expressions, (MONITORING / "alerts.yml").read_text()])
    selectors = set(re.findall(r"kiln_\w+(?:\{.*?\})?", text))
    assert len(selectors) > 15
    assert [selector for selector in selectors if not query(selector)] == []

    manual = (ROOT / "docs/monitoring.md").read_text()
    for target in targets.values():
        text = get(f"http://{target}/metrics")[1]
        assert "secret-name" not in text
        assert [name for name in re.findall(r"# TYPE (\S+)", text) if f"`{name}`" not in manual] == []
        subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)


@pytest.mark.parametrize("arguments", ["check rules alerts.yml", "test rules alerts_test.yml"])
@pytest.mark.extended
def test_promtool_accepts_the_rules(arguments):
    assert subprocess.run([program("promtool"), *arguments.split()], cwd=MONITORING, check=False).returncode == 0


def test_worker_counts_what_it_does(serve, box):
    client = serve("--http", "127.0.0.1:0", "--slots", "1")
    site = site_of(client.worker)
    action = client.action("true")
    assert [client.execute(action).cached_result for _ in range(2)] == [False, True]
    client.run("exit 1")
    before = samples(site)
    client.get(client.put(b"x" * 5000))
    after = samples(site)
    for direction in ("sent", "received"):
        name = f'kiln_worker_blob_bytes_total{{direction="{direction}"}}'
        assert after[name] - before[name] == 5000

    box.use_farm(client.worker.url)
    printed = box.launch("stats --server --json")
    statistics = json.loads(printed.stdout)
    assert statistics["action_cache"] == {"hit": 1, "miss": 2}
    assert (statistics["tools"]["other"]["succeeded"], statistics["tools"]["other"]["failed"]) == (1, 1)
    assert statistics["disk"]["used_bytes"] == after["kiln_worker_disk_bytes"] > 5000

    calls = [client.Execute(action_digest=client.action(f"{GATED} # {number}")) for number in range(3)]
    wait_at_gates(client, 1)
    wait_until(lambda: samples(site)["kiln_worker_actions_queued"] == 2)
    assert samples(site)["kiln_worker_actions_running"] == 1
    for call in calls:
        call.cancel()
    wait_until(lambda: samples(site)['kiln_worker_actions_total{tool="other",outcome="cancelled"}'] == 3)


def test_server_statistics_need_a_token_and_a_server(serve, box):
    worker = serve.worker("--slots", "0", "--tokens", box.put("tokens", "read-only looker\n"))
    box.use_farm(worker.url)
    assert b"the token is missing or wrong" in box.launch("stats --server").stderr
    box.use_farm(worker.url, remote_token_file=box.put("token", "looker\n"))
    assert json.loads(box.launch("stats --server --json").stdout)["slots"] == 0
    box.use_farm("s3://bucket")
    box.env["AWS_ENDPOINT_URL"] = "http://127.0.0.1:1"
    assert b"is a bucket" in box.launch("stats --server").stderr


def test_site_has_the_servers_tls_and_tokens(serve, box):
    files = make_certificates(box.root / "certificates")
    flags = ["--tls-cert", files.server_cert, "--tls-key", files.server_key, "--tls-ca", files.ca]
    tokens = box.put("tokens", "read-only looker\n")
    site = site_of(serve.worker("--http", "127.0.0.1:0", "--slots", "0", *flags, "--tokens", tokens))
    tls = ssl.create_default_context(cafile=files.ca)
    for context in (None, tls):
        with pytest.raises((OSError, http.client.HTTPException)):
            get(site + "metrics", context, Authorization="Bearer looker")
    tls.load_cert_chain(files.client_cert, files.client_key)
    for path in ("metrics", "data"):
        statuses = [get(site + path, tls, Authorization=f"Bearer {token}")[0] for token in ("", "guess", "looker")]
        assert statuses == [401, 401, 200]


def test_joined_worker_has_a_site(serve, box):
    tokens = box.put("tokens", "read-only looker\n")
    join = ["--join", f"grpc://127.0.0.1:{free_ports(1)[0]}", "--slots", "3", "--tokens", tokens]
    assert "--tokens requires --listen or --http" in serve.refusal(*join)
    site = site_of(serve.worker(*join, "--http", "127.0.0.1:0"))
    assert get(site + "metrics")[0] == 401
    assert samples(site, Authorization="Bearer looker")["kiln_worker_slots"] == 3


def test_site_is_not_opened_to_strangers_unasked(serve, box):
    tokens = box.put("tokens", "read-only looker\n")
    for flags in ((), ("--tokens", tokens)):
        assert "is open to other machines" in serve.refusal("--slots", "0", "--http", "0.0.0.0:0", *flags)
    assert "--http takes HOST:PORT" in serve.refusal("--slots", "0", "--http", "9090")


def test_site_refuses_bad_requests_and_goes_on(serve):
    site = site_of(serve.worker("--slots", "0", "--http", "127.0.0.1:0"))
    assert get(site + "data", Host="rebound.example")[0] == 403
    assert get(site + "data", method="POST")[0] == 501
    assert get(site + "../store")[0] == 404
    assert get(site + "data", Padding="x" * 17000)[0] in (400, 413)
    assert get(site + "data", Host="localhost:1")[0] == 200


def test_site_refuses_what_is_no_small_get_and_waits_for_nobody(serve):
    site = site_of(serve.worker("--http", "127.0.0.1:0", "--slots", "0", "--no-toolchains"))
    address = ("127.0.0.1", urlsplit(site).port)

    def status(request):
        with socket.create_connection(address, timeout=60) as connection:
            connection.sendall(request)
            return int(connection.makefile("rb").readline().split()[1])

    with contextlib.ExitStack() as stack:
        for _ in range(50):
            stack.enter_context(socket.create_connection(address)).sendall(b"GET /met")
        assert status(b"GET /metrics?x=1 HTTP/1.1\r\nhOsT: localhost\r\n\r\n") == 200
        assert status(b"GET /metrics\r\n\r\n") == 400
        assert status(b"GET / HTTP/1.1\r\nno colon\r\n\r\n") == 400
