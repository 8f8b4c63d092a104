"""A small project with everything that has ever misled a compile cache, and changes to it, one at a time."""

import mmap
import os
import random
import shutil

from container import Container

# Include directories. "." is the working directory, and "tmp" is also TMPDIR.
DIRECTORIES = ("zoneinfo", "share/locale", "gconv", "tmpxft_0000", "lib.so", "with space", "ünï", ".", "tmp", "mounted")
HEADERS = ("plain.h", "board.soc.h", "libz.so.h", "tmpxft_a.h", "zoneinfo/UTC", "sub/locale/deep.h")
LINKS = ("sdk/chips/selected", "sdk/chips/forced", "sdk/chips/a/alias.h", "vendor")
VARIABLES = {
    "CPATH": ["zoneinfo", "gconv"],
    "BOARD_DIR": ["sdk/chips/a", "sdk/chips/b"],
    "SCRIPT_FLAG": ["-DSCRIPT=1", "-DSCRIPT=2"],
    "WRAP_CC_FLAG": ["-DBUILT=1", "-DBUILT=2"],
    "USER": ["ann", "bob"],
    "SOURCE_DATE_EPOCH": ["0", "1000000"],
    "PWD": ["/proc/self/cwd", "/"],
    "TZ": ["UTC", "Asia/Tokyo"],
    "JOB_NUMBER": ["1", "2"],
}
FLAGS = (
    "-g",
    "-O1",
    "-includechips/forced/pins.h",
    "@outer.rsp",
    "-DCHECK_GRAMMAR",
    "-DEMBED",
    "-DDATED",
    "-specs=board.specs",
)

SOURCE = r"""
#define JOIN(a, b) a##b
#define IN_CHIP(chip) <chips/chip/pins.h>
#define PRAGMA(text) _Pragma(#text)
int values[] = { %d,
%s
#include IN_CHIP(JOIN(sel, ected))
    PINS,
#include <chips/a/alias.h>
    PINS,
#include <vendor/pins.h>
    PINS,
#if __has_include(<board.h>)
#include <board.h>
#endif
#ifdef SCRIPT
    SCRIPT,
#endif
#ifdef BUILT
    BUILT,
#endif
#ifdef LISTED
    LISTED,
#endif
};
#ifdef FORCED
int forced = FORCED;
#endif
#ifdef WHO
const char* who = WHO;
#endif
#ifdef CHECK_GRAMMAR
#include "parser.h"
#endif
#if defined(EMBED) && !defined(__CUDA_ARCH__)
__asm__(".pushsection .rodata\n .incbin \"zoneinfo/table\"\n .popsection");
#endif
#ifdef DATED
const char* date = __DATE__;
#endif
#ifdef __CUDACC__
__global__ void fill(int* out) { *out = PINS; }
#endif
"""
BINARY_WRAPPER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char** given) {
  char name[64], who[64], *words[256] = {REAL};
  int length = 1;
  snprintf(name, sizeof name, "WRAP_%s_FLAG", count > 0 ? "CC" : "LD");
  if (getenv(name)) words[length++] = getenv(name);
  if (getenv("USER")) snprintf(words[length++] = who, sizeof who, "-DWHO=\"%s\"", getenv("USER"));
  for (int index = 1; index < count; ++index) words[length++] = given[index];
  return execv(REAL, words);
}
"""


class AwkwardProject:
    """Each choice has few values, so that earlier states come back and can hit."""

    def __init__(self, box, seed, compiler, may_mount):
        self.box, self.random, self.compiler = box, random.Random(seed), compiler
        self.source = {"g++": "main.cpp", "nvcc": "main.cu"}.get(compiler, "main.c")
        self.container = Container(box) if may_mount else None
        self.prefix = self.container.enter if self.container else []
        self.work = self.container.path(box.work) if self.container else box.work
        self.mounted, self.mapping, self.wrapper, self.flags = None, None, None, set()
        self.searched = {name: self.random.choice(["-I", "-isystem"]) for name in self.random.sample(DIRECTORIES, 6)}
        self.searched["mounted"] = "-I"
        self.places = list(self.searched)
        self.populate()

    def populate(self):
        for directory in (*DIRECTORIES, "out", "layers/top", "layers/middle", "layers/base", "server"):
            (self.work / directory).mkdir(parents=True, exist_ok=True)
        for name in HEADERS:
            self.write(f"last/{name}", "0,\n")
        for number, chip in enumerate("ab"):
            self.write(
                f"sdk/chips/{chip}/pins.h", f"#undef PINS\n#define PINS {number}\n#undef FORCED\n#define FORCED 7\n"
            )
            self.write(f"sdk/chips/{chip}/include/board.h", f"{number},\n")
        for link in LINKS:
            self.point_link(link)
        self.write("grammar.y", "")
        self.write("parser.h", 'PRAGMA(GCC dependency "grammar.y")\n')
        self.write("zoneinfo/table", "0")
        self.write("board.specs", "*cpp:\n+ -idirafter %:getenv(BOARD_DIR /include)\n")
        self.write("outer.rsp", "@inner.rsp\n")
        self.edit_response_file()
        self.edit_source()
        real = shutil.which("g++" if self.compiler == "nvcc" else self.compiler)
        name = os.path.basename(real)
        listing = 'for file in *.flags; do [ -e "$file" ] && set -- "$@" "@$file"; done'
        self.box.script(f"script/{name}", f'{listing}\nexec {real} $SCRIPT_FLAG "$@"')
        self.write("binary/wrapper.c", BINARY_WRAPPER)
        assert self.box.run("gcc", f'-DREAL="{real}"', "binary/wrapper.c", "-o", f"binary/{name}").returncode == 0
        self.wrappers = [None, f"script/{name}", f"binary/{name}"]
        self.box.env.update(TMPDIR=str(self.box.work / "tmp"), BOARD_DIR="sdk/chips/a")

    def write(self, name, text):
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_text(text)

    def command(self):
        flags = sorted(self.flags - ({"-g"} if "KILN_BASE_DIR" in self.box.env else set()))
        # __DATE__ is the same for both runs only where it is fixed.
        if "SOURCE_DATE_EPOCH" not in self.box.env or self.compiler == "clang":
            flags = [flag for flag in flags if flag != "-DDATED"]
        if self.compiler == "clang" or "BOARD_DIR" not in self.box.env:
            flags = [flag for flag in flags if not flag.startswith("-specs")]
        if self.compiler == "nvcc":
            flags = [flag if flag.startswith("-D") else f"-Xcompiler={flag}" for flag in flags if flag != "-g"]
            start = ["nvcc", *(["-ccbin", f"./{self.wrapper}"] if self.wrapper else [])]
        else:
            start = [self.wrapper or self.compiler]
        for name, option in [*self.searched.items(), ("last", "-I"), ("sdk", "-isystem"), (".", "-isystem")]:
            flags += [option, os.path.normpath(self.box.work / name) if option == "-isystem" else name]
        return [*start, *flags, "-MD", "-MF", "out/main.d", "-c", self.source, "-o", "out/main.o"]

    def home_of_headers(self):
        """Where a change to the mounted directory is made. Others may edit a server's files, or a lower layer's."""
        place = self.random.choice(self.places)
        if place == "mounted" and self.mounted == "cached attributes":
            return self.random.choice(["server", place])
        return "layers/base" if place == "mounted" and self.mounted == "overlay" else place

    def some_header(self):
        homes = [*self.places, "last", "server", "layers/base"]
        paths = [self.work / home / name for home in homes for name in HEADERS]
        is_read_only = self.mounted == "overlay"
        paths = [path for path in paths if not (is_read_only and path.is_relative_to(self.work / "mounted"))]
        # Cached attributes outlive a file that was removed on the server. A listing does not.
        return self.random.choice([path for path in paths if path.is_file() and path in path.parent.glob("*")])

    def add_header(self):
        self.write(f"{self.home_of_headers()}/{self.random.choice(HEADERS)}", f"{self.random.randrange(2)},\n")

    def remove_header(self):
        if not (header := self.some_header()).is_relative_to(self.work / "last"):
            header.unlink(missing_ok=True)

    def edit_keeping_size_and_mtime(self):
        header = self.some_header()
        before = header.stat()
        header.write_text(f"{self.random.randrange(2)},\n")
        os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))

    def write_through_a_mapping(self):
        """It stays open for the next such change."""
        if self.mapping is None or self.random.random() < 0.3:
            self.close_mapping()
            header = self.some_header()
            if self.mounted == "cached attributes" and header.is_relative_to(self.work / "mounted"):
                return
            with header.open("r+b") as file:
                self.mapping = mmap.mmap(file.fileno(), 0)
        self.mapping[:1] = b"1" if self.mapping[:1] == b"0" else b"0"

    def close_mapping(self):
        if self.mapping is not None:
            self.mapping.close()
        self.mapping = None

    def point_link(self, link=None):
        link = link or self.random.choice(LINKS)
        chip = self.random.choice("ab")
        (self.work / link).unlink(missing_ok=True)
        target = {"vendor": f"sdk/chips/{chip}", "sdk/chips/a/alias.h": f"../{chip}/pins.h"}.get(link, chip)
        (self.work / link).symlink_to(target)

    def change_mount(self):
        if not self.container:
            return
        self.close_mapping()
        self.unmount()
        self.mounted = self.random.choice([None, "tmpfs", "overlay", "bind", "cached attributes"])
        layers = self.random.choice(["layers/top:layers/base", "layers/top:layers/middle:layers/base"])
        self.write(f"layers/middle/{HEADERS[0]}", "5,\n")
        commands = {
            "tmpfs": ["mount", "-t", "tmpfs", "tmpfs"],
            "overlay": ["mount", "-t", "overlay", "overlay", "-o", f"lowerdir={layers}"],
            "bind": ["mount", "--bind", "server"],
            "cached attributes": ["bindfs", "--no-allow-other", "-o", "attr_timeout=3600,nonempty", "server"],
        }
        if self.mounted:
            result = self.box.run(*self.prefix, *commands[self.mounted], "mounted")
            assert result.returncode == 0, result.stderr

    def unmount(self):
        if self.mounted:
            result = self.box.run(*self.prefix, "umount", "--lazy", "mounted")
            assert result.returncode == 0, result.stderr
        self.mounted = None

    def change_variable(self):
        name = self.random.choice(sorted(VARIABLES))
        value = self.random.choice([None, *VARIABLES[name]])
        self.box.env.pop(name, None)
        if value is not None:
            self.box.env[name] = value

    def change_base_directory(self):
        if self.box.env.pop("KILN_BASE_DIR", None) is None:
            self.box.env["KILN_BASE_DIR"] = str(self.box.work)

    def change_flag(self):
        self.flags ^= {self.random.choice(FLAGS)}

    def change_wrapper(self):
        self.wrapper = self.random.choice(self.wrappers)

    def change_listed_file(self):
        path = self.work / "local.flags"
        path.unlink() if path.exists() else path.write_text(f"-DLISTED={self.random.randrange(2)}\n")

    def edit_response_file(self):
        self.write("inner.rsp", self.random.choice(["-include chips/forced/pins.h\n", "-DFORCED=1\r\n"]))

    def edit_source(self):
        includes = "\n".join(f"#include <{name}>" for name in HEADERS)
        self.write(self.source, SOURCE % (self.random.randrange(2), includes))

    def edit_embedded_data(self):
        self.write("zoneinfo/table", str(self.random.randrange(2)))

    def touch(self):
        path = self.random.choice([self.work / "grammar.y", self.work / "parser.h", self.some_header()])
        os.utime(path, (0, self.random.choice([1e9, 1.5e9, 4e9])))

    def nothing(self):
        pass

    def change(self):
        """Returns the change's name."""
        common = [self.add_header, self.edit_keeping_size_and_mtime, self.write_through_a_mapping, self.point_link]
        common += [self.change_variable, self.remove_header, self.touch]
        rare = [self.change_mount, self.change_base_directory, self.change_flag, self.change_wrapper, self.nothing]
        rare += [self.change_listed_file, self.edit_response_file, self.edit_source, self.edit_embedded_data]
        change = self.random.choice(2 * common + rare)
        change()
        return change.__name__

    def close(self):
        self.close_mapping()
        self.unmount()
