"""The files in deploy/farm, as far as they can be checked without systemd, a container engine or a cluster."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from box import BINARIES, ROOT
from outside_servers import BazelWorker, SeaweedS3, tool

pytestmark = pytest.mark.extended

FARM = ROOT / "deploy/farm"
MANIFESTS = sorted(FARM.glob("kubernetes/*.yaml"))


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def evaluate(module, expression, *arguments):
    """With a parser that only the checkers' Python has."""
    script = f"import json, sys, {module}; print(json.dumps({expression}))"
    return json.loads(output_of(tool("deploy-checkers", "bin/python"), "-c", script, *arguments))


@pytest.fixture(scope="module")
def stages():
    """The Dockerfile's instructions by stage, each as its name and its text."""
    parsed = "[(step.cmd.upper(), ' '.join(step.value)) for step in dockerfile.parse_file(sys.argv[1])]"
    stages = {}
    for name, text in evaluate("dockerfile", parsed, FARM / "Dockerfile"):
        if name == "FROM":
            stage = stages[text.split()[-1]] = []
        stage.append((name, text))
    return stages


def installed_by(stage):
    return set(next(text for name, text in stage if name == "RUN").split("recommends")[1].split("&&")[0].split())


def test_systemd_units(tmp_path):
    for unit in (FARM / "systemd").iterdir():
        # It insists that the programs exist.
        text = re.sub(r"/usr/local/bin/kiln|/opt/buildgrid/bin/bgd", "/bin/true", unit.read_text())
        (tmp_path / unit.name).write_text(text)
    assert output_of("systemd-analyze", "verify", "--recursive-errors=no", *tmp_path.iterdir()) == ""


def test_images_have_their_files_and_no_root(stages):
    admitted = [line[1:] for line in (FARM / "Dockerfile.dockerignore").read_text().split() if line[0] == "!"]
    assert all((ROOT / path).exists() for path in admitted)
    copied = next(text for name, text in stages["buildgrid"] if name == "COPY").split()[:-1]
    built = re.findall(r"(?m)^(?:add_subdirectory|include)\((\w+)", (ROOT / "CMakeLists.txt").read_text())
    assert {*copied, *built} <= set(admitted)
    for image in ("buildgrid", "worker"):
        assert dict(stages[image])["USER"] == "10001:10001"


def test_image_is_built_with_the_packages_of_the_install_script(stages):
    listed = re.search(r'(?s)packages=\((.*?)"\$@"', (ROOT / "deploy/install-dependencies.sh").read_text())[1]
    assert installed_by(stages["build"]) == set(listed.split())


def test_image_has_the_libraries_that_kilnd_loads(stages):
    with open("/etc/os-release") as release:
        if "bookworm" not in release.read():
            pytest.skip("the names of packages are those of the image's Debian 12")
    others = [f"--no-{kind}" for kind in ("recommends", "suggests", "conflicts", "breaks", "replaces", "enhances")]
    present = output_of("apt-cache", "depends", "--recurse", *others, *installed_by(stages["worker"])).splitlines()
    assert installed_by(stages["worker"]) <= set(present)
    libraries = re.findall(r"NEEDED\s+(\S+)", output_of("objdump", "-p", BINARIES / "kilnd"))
    assert libraries
    for library in libraries:
        owners = re.findall(r"(?m)^([^:]+):", output_of("dpkg-query", "--search", f"*/{library}"))
        assert set(owners) & set(present), library


def test_compose_file(stages):
    command = [tool("deploy-checkers", "bin/docker-compose"), "--file", FARM / "compose.yaml", "config"]
    variables = {"PATH": os.environ["PATH"], "POSTGRES_PASSWORD": "password", "KILN_TLS": "/tls"}
    services = json.loads(output_of(*command, "--format=json", env=variables))["services"]
    for service in services.values():
        if build := service.get("build"):
            assert (ROOT / build["dockerfile"]).exists() and build["context"] == str(ROOT) and build["target"] in stages
    for name, text in (("worker", " ".join(services["worker"]["command"])), ("buildgrid", scheduler_config())):
        mounted = {volume["target"] for volume in services[name]["volumes"] if volume["type"] == "bind"}
        assert mounted == set(re.findall(r"/etc/\S+", text))


def scheduler_config():
    return (FARM / "buildgrid.yml").read_text()


def test_kubernetes_manifests():
    checker = tool("deploy-checkers", "bin/kubernetes-validate")
    report = output_of(checker, "--strict", "--kubernetes-version=1.33", *MANIFESTS)
    assert report.count("INFO") == sum(path.read_text().count("\nkind:") for path in MANIFESTS), report
    pod = evaluate("yaml", "yaml.safe_load(open(sys.argv[1]))", FARM / "kubernetes/workers.yaml")["spec"]["template"]
    worker = pod["spec"]["containers"][0]
    (port,) = {worker[f"{kind}Probe"]["grpc"]["port"] for kind in ("startup", "liveness", "readiness")}
    assert f"--health=[::]:{port}" in worker["args"]


@pytest.mark.parametrize(
    "name",
    [
        "deploy/farm/systemd/kiln-server.service",
        "deploy/farm/systemd/kiln-worker.service",
        "deploy/farm/Dockerfile",
        "deploy/farm/compose.yaml",
        "deploy/farm/kubernetes/workers.yaml",
        "docs/farm-setup.md",
    ],
)
def test_workers_flags_exist(name):
    text = (ROOT / name).read_text().replace("\\\n", " ")
    uses = re.findall(r'(?m)kiln"?,? "?worker.*|^ +- --.*|KILN_WORKER_FLAGS=.*', text)
    flags = set(re.findall(r"--[a-z-]+", " ".join(uses)))
    assert flags and flags <= set(re.findall(r"--[a-z-]+", output_of(BINARIES / "kilnd", "worker", "--help")))


def test_farm_script_explains_mistakes(tmp_path):
    def complaint(*arguments):
        result = subprocess.run([sys.executable, FARM / "local.py", *arguments], capture_output=True, check=False)
        assert result.returncode == 1
        return result.stderr.decode()

    assert "there is no farm" in complaint("stop", tmp_path)
    assert "cannot find" in complaint("start", tmp_path, "--kiln", tmp_path / "absent")


def test_s3_service_checks_signatures_and_rights(tmp_path):
    with SeaweedS3(tmp_path) as s3:
        assert s3.request("PUT", "key", s3.read_write, b"value")[0] == 200
        assert s3.request("GET", "key", s3.read_only) == (200, b"value")
        assert s3.request("PUT", "key", s3.read_only, b"other")[0] == 403
        assert s3.request("GET", "key", {**s3.read_only, "AWS_SECRET_ACCESS_KEY": "wrong"})[0] == 403


def test_bazel_worker_has_only_loopback(tmp_path):
    with BazelWorker(tmp_path) as bazel:
        interfaces = json.loads(output_of(*bazel.prefix, shutil.which("ip"), "--json", "link", "show", "up"))
        assert [interface["ifname"] for interface in interfaces] == ["lo"]
        assert f":{bazel.PORT} " in output_of(*bazel.prefix, "ss", "--listening", "--tcp", "--numeric")
