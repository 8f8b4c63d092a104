"""The man page and the completions, against what kiln itself prints. The shells run on a terminal, and get a Tab."""

import functools
import os
import pty
import re
import select
import shlex
import shutil
import subprocess

import pytest
from box import BINARIES, ROOT
from needs import unavailable
from packages import run

pytestmark = pytest.mark.extended

PACKAGE = ROOT / "deploy/package"
FLAG = r"(?<![\w-])--?[A-Za-z][\w-]*"
BASH = f"""
bind 'set show-all-if-ambiguous on' 'set page-completions off' 'set completion-query-items 0'
bind -x '"\\C-t": printf "\\n<%s>\\n" "$READLINE_LINE"; READLINE_LINE='
. {shlex.quote(str(PACKAGE / "completion.bash"))}
"""
SHELLS = {
    "bash": ("bash", BASH),
    "bash-completion": ("bash", ". /usr/share/bash-completion/bash_completion" + BASH),
    "zsh": (
        "zsh",
        """
fpath=($HOME/functions $fpath); autoload compinit; compinit -uD
zstyle ':completion:*' verbose no
unsetopt list_ambiguous always_last_prompt beep; LISTMAX=1000
report() { print -r -- $'\\n'"<$BUFFER>"; BUFFER= }; zle -N report; bindkey -e '^T' report
""",
    ),
}


@functools.cache
def flags_of_commands():
    """kiln's own are under the empty name."""

    def help_of(*command):
        result = subprocess.run([BINARIES / "kiln", *command, "--help"], capture_output=True, text=True, check=False)
        return result.stdout + result.stderr

    def flags_in(text):
        # `plan` has only a line of usage.
        return set(re.findall(FLAG, " ".join(re.findall(r"(?m)^  -\S+|\[--[\w-]+\]", text))))

    commands = re.findall(r"(?m)^  (\w+) ", help_of().partition("Subcommands:")[2])
    flags = {"": flags_in(help_of()), **{command: flags_in(help_of(command)) for command in commands}}
    assert "--listen" in flags["worker"] and "--json" in flags["plan"]
    return flags


def need(program):
    if not shutil.which(program):
        unavailable("run tests/tools/packages.sh")


def man_section(title):
    """Without fonts and escapes."""
    text = re.sub(r"\\f[BIR]|\\(?=-)", "", (PACKAGE / "kiln.1").read_text()).replace("\\(ti", "~")
    return text.split(f"\n.SH {title}\n")[1].split("\n.SH ")[0]


def tags(text):
    return re.findall(r"(?m)^\.TP\n(.*)", text)


def test_man_page_is_well_formed():
    need("mandoc")
    assert run("mandoc", "-T", "lint", "-W", "warning", PACKAGE / "kiln.1") == ""


def test_man_page_has_each_command_and_flag():
    parts = {part.split()[0]: part for part in man_section("COMMANDS").split(".SS ")[1:]}
    parts[""] = man_section("OPTIONS")
    everywhere = {"-h", "--help"}
    described = {name: set(re.findall(FLAG, " ".join(tags(text)))) - everywhere for name, text in parts.items()}
    assert described == {name: flags - everywhere for name, flags in flags_of_commands().items()}


def test_man_page_has_each_setting_with_its_default(tmp_path):
    def values(lines):
        return {key: value.strip('"') for key, value in re.findall(r"(?m)^(\w+) = (\S+)", lines)}

    printed = run(BINARIES / "kiln", "config", env={"HOME": str(tmp_path)}).replace(str(tmp_path), "~")
    assert "max_size" in values(printed)
    assert values("\n".join(tags(man_section("SETTINGS")))) == values(printed)


class Shell:
    def __init__(self, home, program, setup):
        (home / "functions").mkdir()
        shutil.copy(PACKAGE / "completion.zsh", home / "functions/_kiln")
        (home / ".zshrc").write_text(f"PS1=; {setup}\nprintf '<ready>\\n'")
        options = ["--rcfile", home / ".zshrc"] if program == "bash" else ["--no-globalrcs"]
        self.terminal, other_end = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", program, *options, "-i"],
            cwd=home / "work",
            env={"PATH": f"{home}/bin:/usr/bin:/bin", "HOME": str(home), "TERM": "vt100", "COLUMNS": "200"},
            **dict.fromkeys(("stdin", "stdout", "stderr"), other_end),
        )
        os.close(other_end)
        self._read_report()

    def _read_report(self):
        text = ""
        while not (report := re.search(r"<(.*)>\r*\n", text)):
            assert select.select([self.terminal], [], [], 60)[0], text
            text += os.read(self.terminal, 65536).decode()
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\0|\a", "", text[: report.start()]), report[1]

    def _press_tab(self, line):
        os.write(self.terminal, f"{line}\t\x14".encode())
        return self._read_report()

    def completed(self, line):
        return self._press_tab(line)[1].rstrip()

    def offered(self, line):
        screen, after = self._press_tab(line)
        listed = [row for row in screen.split("\n") if "kiln" not in row]
        return set(" ".join(listed).split()) or {after.split()[-1]}

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


@pytest.fixture(params=SHELLS)
def shell(request, tmp_path):
    program, setup = SHELLS[request.param]
    need(program)
    for name in ("work/a source.cu", "work/store/file", "work/stolen.pem", "bin/odd-linux-g++-99", "bin/odd-tool"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch(0o755)
    shell = Shell(tmp_path, program, setup)
    yield shell
    shell.close()


def test_completion_offers_each_command_and_flag(shell):
    assert shell.offered("kiln ") == set(flags_of_commands()) - {""}
    for command, flags in flags_of_commands().items():
        assert shell.offered(f"kiln {command} --") == {flag for flag in flags if flag.startswith("--")}, command


def test_completion_of_values(shell):
    for line, rest in (
        ("kiln wor", "ker"),
        ("kiln odd", "-linux-g++-99"),
        ("kiln doctor gcc odd", "-linux-g++-99"),
        ("kiln plan --json odd", "-linux-g++-99"),
        ("kiln plan odd-linux-g++-99 -c a", r"\ source.cu"),
        ("kiln odd-linux-g++-99 -c a", r"\ source.cu"),
        ("kiln explain a", r"\ source.cu"),
        ("kiln trace -o stol", "en.pem"),
        ("kiln worker --toolchain odd", "-linux-g++-99"),
        ("kiln worker --tls-key stol", "en.pem"),
        ("kiln worker --tls-key=stol", "en.pem"),
        ("kiln worker --dir sto", "re/"),
        ("kiln worker --slots stol", ""),
    ):
        assert shell.completed(line) == line + rest
