"""Bazel 9, which knows nothing of kiln, builds through `kiln worker`."""

import os
import subprocess

import pytest
from box import ROOT
from workers import Worker, make_certificates

pytestmark = pytest.mark.extended

PREFIX = ROOT / "build/tools/bazel"

# Rules and a platform of its own, so that the workspace needs nothing from a registry.
WORKSPACE = {
    "MODULE.bazel": 'module(name = "pottery")',
    "no_tools/MODULE.bazel": 'module(name = "bazel_tools")',
    "rules.bzl": """
def _step(ctx):
    name = ctx.label.name + ".out"
    out = ctx.actions.declare_directory(name) if ctx.attr.is_directory else ctx.actions.declare_file(name)
    ctx.actions.run(
        executable = "/bin/sh",
        arguments = ["-ec", ctx.attr.script, out.path] + [file.path for file in ctx.files.srcs],
        env = {"PATH": "/usr/bin:/bin"},
        inputs = ctx.files.srcs,
        outputs = [out],
    )
    return DefaultInfo(files = depset([out]))

step = rule(
    _step,
    attrs = {"script": attr.string(), "srcs": attr.label_list(allow_files = True), "is_directory": attr.bool()},
)
""",
    "BUILD": """
load(":rules.bzl", "step")

platform(name = "linux", exec_properties = {"OSFamily": "Linux"})
step(name = "program", srcs = ["count.c"], script = "gcc $1 -o $0")
step(name = "numbers", srcs = [":program"], script = "mkdir -p $0/in; $1 >$0/in/all", is_directory = True)
step(name = "summary", srcs = [":numbers"], script = "wc -l <$1/in/all >$0; uname -n >>$0")
step(name = "cracked", script = "echo too hot >&2; exit 3")
""",
    "count.c": '#include <stdio.h>\nint main(void) { for (int i = 0; i < 1000000; ++i) printf("%d\\n", i); }\n',
}


@pytest.mark.skipif(not PREFIX.exists() and "CI" not in os.environ, reason="needs tests/tools/bazel.sh")
def test_bazel_executes_remotely_and_a_cold_one_hits(tmp_path):
    workspace = tmp_path / "workspace"
    for name, text in WORKSPACE.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(text)
    pki = make_certificates(tmp_path / "pki")
    (tmp_path / "tokens").write_text("read-write builder\nread-only laptop\n")

    def build(token, *arguments):
        # conda's Bazel finds its libraries only from this user root.
        command = [PREFIX / "bin/bazel-real", "--batch", "--ignore_all_rc_files"]
        command += [f"--output_user_root={PREFIX}/share/bazel", f"--output_base={tmp_path / token}", "build"]
        command += [f"--override_repository=bazel_tools={workspace}/no_tools", "--repository_disable_download"]
        command += [f"--registry=file://{tmp_path}/none", "--lockfile_mode=off", "--incompatible_autoload_externally="]
        command += ["--host_platform=//:linux", "--platforms=//:linux", "--remote_download_outputs=all"]
        command += [f"--tls_certificate={pki.ca}", f"--remote_header=authorization=Bearer {token}", *arguments]
        env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "USER": "tester", "JAVA_HOME": str(PREFIX / "lib/jvm")}
        result = subprocess.run(command, cwd=workspace, env=env, capture_output=True, text=True, timeout=600)
        summary = workspace / "bazel-bin/summary.out"
        assert summary.exists() and summary.resolve().is_relative_to(tmp_path / token), result.stderr
        assert summary.read_text() == "1000000\nkiln\n"
        return result

    flags = ["--tls-cert", pki.server_cert, "--tls-key", pki.server_key, "--tokens", tmp_path / "tokens"]
    with Worker(tmp_path, "--no-toolchains", *flags) as worker:
        remote = [f"--remote_executor={worker.url}", "--remote_cache_compression", "--spawn_strategy=remote"]
        first = build("builder", *remote, "--keep_going", "//:summary", "//:cracked")
        assert first.returncode == 1 and "too hot" in first.stderr and "3 remote" in first.stderr, first.stderr
        cold = build("laptop", f"--remote_cache={worker.url}", "--noremote_upload_local_results", "//:summary")
        assert cold.returncode == 0 and "3 remote cache hit" in cold.stderr, cold.stderr
