"""One project in several places, each with a git directory and a build directory."""

import os
import shlex


class Place:
    def __init__(self, box, top, build="build", files=None):
        self.box, self.top = box, box.root / top
        self.build = self.top / build
        (self.top / ".git").mkdir(parents=True, exist_ok=True)
        self.build.mkdir(parents=True, exist_ok=True)
        self.build = self.build.resolve()
        for name, text in (files or {}).items():
            self.put(name, text)

    def put(self, name, text):
        """A name that starts with BUILD/ is in the build directory."""
        base, name = (self.build, name[6:]) if name.startswith("BUILD/") else (self.top, name)
        return self.box.put(base / name, text)

    def line(self, template):
        """{top} and {build} are absolute, and {up} leads from the build directory to the top."""
        names = {"top": self.top, "build": self.build, "up": os.path.relpath(self.top, self.build)}
        return shlex.join(word.format(**names) for word in shlex.split(template))

    def check(self, template, expected="miss"):
        """Compares kiln with the bare compiler here, and returns the outcome."""
        self.box.work = self.build
        return self.box.check(self.line(template), expected)

    def launch(self, template):
        """Returns the outcome."""
        self.box.work = self.build
        result = self.box.launch(self.line(template))
        assert result.returncode == 0, result.stderr
        return self.box.outcomes()[-1]
