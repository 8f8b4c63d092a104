"""A seeded project to build under faults. Every object is compared with the bare compiler's as it appears."""

import json
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from box import KERNEL

NOISE = 1 << 20


class Project:
    def __init__(self, box, sources=8, object_size=20_000, kernels=0, seed=1):
        self.box = box
        self.random = random.Random(seed)
        self.notices = []
        self.compiles = 0
        self._bare = {}
        (box.work / "noise").write_bytes(self.random.randbytes(NOISE))
        self.sources = [f"s{number}.c" for number in range(sources)] + [f"k{number}.cu" for number in range(kernels)]
        self.object_size = object_size
        self.set_value(1)
        for number, source in enumerate(self.sources):
            self.edit(source, number)

    def edit(self, source, number):
        """Each number gives another object, which does not compress."""
        offset = number * 7919 % (NOISE - self.object_size)
        data = f'asm(".data; .incbin \\"noise\\", {offset}, {self.object_size}; .text");\n'
        body = KERNEL if source.endswith(".cu") else data
        self.box.put(source, f'#include "value.h"\n{body}int f{number}(void) {{ return VALUE; }}\n')
        self._bare.pop((source, self.value), None)

    def set_value(self, value):
        """Edits the header that every source includes."""
        self.value = value
        self.box.put("value.h", f"#define VALUE {value}\n")

    def _run(self, launcher, source, **variables):
        output = f"{source}.o"
        compiler = "nvcc" if source.endswith(".cu") else "gcc"
        result = self.box.run(*launcher, compiler, "-c", source, "-o", output, env=self.box.env | variables)
        assert result.returncode == 0, result.stderr
        path = self.box.work / output
        contents = self.box.view(path) if compiler == "nvcc" else path.read_bytes()
        path.unlink()
        return contents, result.stderr.decode().splitlines()

    def expected(self, source):
        if (source, self.value) not in self._bare:
            self._bare[source, self.value] = self._run([], source)[0]
        return self._bare[source, self.value]

    def compile(self, source, kiln=None, **variables):
        """One source must not be compiled twice at once."""
        contents, lines = self._run([kiln or self.box.kiln], source, **variables)
        assert contents == self.expected(source), source
        assert all(line.startswith("kiln: ") for line in lines), lines
        self.notices += lines
        self.compiles += 1

    def build(self, jobs=4, kiln=None):
        """Counts the outcomes by their first word, and the results that were stored."""
        logged = len(self.box.outcomes())
        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(lambda source: self.compile(source, kiln), self.sources))
        outcomes = self.box.outcomes()[logged:]
        stored = ["stored" for outcome in outcomes if outcome.endswith("; stored")]
        return Counter([outcome.split()[0].rstrip(":") for outcome in outcomes] + stored)

    @contextmanager
    def building(self, jobs=4, recache=0.3):
        """Compiles its sources over and over while the block runs. A share of them are forced to miss."""
        ended = threading.Event()

        def work(number):
            own = random.Random(number)
            while not ended.is_set():
                self.compile(own.choice(self.sources[number::jobs]), KILN_RECACHE=str(int(own.random() < recache)))

        with ThreadPoolExecutor(jobs) as pool:
            workers = [pool.submit(work, number) for number in range(jobs)]
            try:
                yield
            finally:
                ended.set()
                for worker in workers:
                    worker.result()

    def faults(self, kiln=None):
        return json.loads(self.box.run(kiln or self.box.kiln, "verify", "--json").stdout)["faults"]

    def assert_sound(self, kiln=None):
        """The cache works, sees an edit, and passes `kiln verify`."""
        assert self.faults(kiln) == []
        self.build(kiln=kiln)
        assert self.build(kiln=kiln) == {"hit": len(self.sources)}
        self.set_value(self.value + 1)
        assert self.build(kiln=kiln)["stored"] == len(self.sources)
        assert self.faults(kiln) == []

    def said_once(self, words):
        (notice,) = self.notices
        assert words in notice
        self.notices.clear()
