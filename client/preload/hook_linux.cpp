// The library that the launcher preloads into a front end. It stands in for a few functions of the C library,
// to tell the launcher how far the tool has come. It has no runtime and names no version of a symbol, so that
// it loads with any glibc.

#include <fcntl.h>
#include <stdio_ext.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "client/preload/pause.h"
#include "client/preload/symbols.h"

namespace kiln::hook {

FILE* real_fopen(const char* path, const char* mode) OF_THE_C_LIBRARY("_IO_fopen");
int real_close(int descriptor) OF_THE_C_LIBRARY("__close");

FILE* hooked_fopen(const char* path, const char* mode) STANDS_IN_FOR("fopen");
int hooked_open(const char* path, int flags, ...) STANDS_IN_FOR("open");
int hooked_close(int descriptor) STANDS_IN_FOR("close");
int hooked_setrlimit(int resource, const rlimit* limit) STANDS_IN_FOR("setrlimit");

namespace {

Setup setup;
bool is_parsing = false;
int input = -1;  // Shared by all streams of the input, while the tool may still pause.
int ir = -1;

__attribute__((constructor)) void start() {
  if (recv(kLinkDescriptor, &setup, sizeof setup, MSG_DONTWAIT) == sizeof setup) note_inherited_descriptors();
}

Word ask(Word word, std::span<int> descriptors = {}) {
  Message answer;
  const bool is_answered =
      send(kLinkDescriptor, {word, getpid()}) && receive(kLinkDescriptor, answer, descriptors);
  return is_answered ? answer.word : Word::GoOn;
}

void tell_of_files(Word word) {
  if (std::fflush(nullptr) == 0 && ask(word) == Word::Stop) _exit(0);
}

void offer_to_pause() {
  setup.pause_at = -1;
  KeptDescriptors kept{};
  if (has_open_file_besides(input) || ask(Word::AtPausePoint, kept) != Word::Pause) return;
  if (!leave_paused_fork(kept, input)) return;
  input = openat(AT_FDCWD, setup.input.data(), O_RDONLY | O_CLOEXEC);
  if (input < 0) kill(getpid(), SIGKILL);
}

// No stream sees a byte past the pause point before the tool has paused.
ssize_t read_input(void* cookie, char* buffer, size_t size) {
  off64_t& position = *static_cast<off64_t*>(cookie);
  if (setup.pause_at >= 0 && position >= setup.pause_at) offer_to_pause();
  if (setup.pause_at >= 0 && size > static_cast<size_t>(setup.pause_at - position))
    size = setup.pause_at - position;
  const ssize_t length = pread(input, buffer, size, position);
  if (length > 0) position += length;
  return length;
}

int seek_input(void* cookie, off64_t* offset, int from) {
  off64_t& position = *static_cast<off64_t*>(cookie);
  if (from == SEEK_END) setup.pause_at = -1;  // The length tells of what follows the pause point.
  *offset += from == SEEK_CUR ? position : from == SEEK_END ? lseek(input, 0, SEEK_END) : 0;
  if (*offset < 0) return -1;
  position = *offset;
  return 0;
}

int close_input(void* cookie) {
  std::free(cookie);
  return 0;
}

bool is(const char* path, const std::array<char, PATH_MAX>& wanted) {
  return wanted[0] != '\0' && path != nullptr && std::strcmp(path, wanted.data()) == 0;
}

}  // namespace

FILE* hooked_fopen(const char* path, const char* mode) {
  if (!is(path, setup.input)) return real_fopen(path, mode);
  is_parsing |= input < 0;
  if (setup.pause_at < 0) return real_fopen(path, mode);
  if (input < 0) input = openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  void* position = input < 0 ? nullptr : std::calloc(1, sizeof(off64_t));
  FILE* stream = position == nullptr
                     ? nullptr
                     : fopencookie(position, mode, {read_input, nullptr, seek_input, close_input});
  // Such a stream would otherwise take a lock for each letter.
  if (stream != nullptr) __fsetlocking(stream, FSETLOCKING_BYCALLER);
  return stream;
}

// The front end raises the stack's limit before it parses, and restores it when it has generated its files.
// It leaves some of them in their buffers until the process ends.
int hooked_setrlimit(int resource, const rlimit* limit) {
  if (is_parsing && resource == RLIMIT_STACK) {
    is_parsing = false;
    tell_of_files(Word::ParsingDone);
  }
  return static_cast<int>(syscall(SYS_prlimit64, 0, resource, limit, nullptr));
}

int hooked_open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const bool has_mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const int descriptor = openat(AT_FDCWD, path, flags, has_mode ? va_arg(rest, mode_t) : 0);
  va_end(rest);
  if ((flags & O_CREAT) != 0 && is(path, setup.ir)) ir = descriptor;
  return descriptor;
}

int hooked_close(int descriptor) {
  const int result = real_close(descriptor);
  if (descriptor != ir || result != 0) return result;
  ir = -1;
  tell_of_files(Word::WroteIr);
  return 0;
}

}  // namespace kiln::hook
