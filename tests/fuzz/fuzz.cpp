#include "tests/fuzz/fuzz.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "common/os/files.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace kiln::fuzz {
namespace {

struct Functions {
  void (*run)(std::string_view) = nullptr;
  Mutator mutate = nullptr;
};

std::map<std::string, Functions>& targets() {
  static std::map<std::string, Functions> all;
  return all;
}

Functions chosen;

struct Scratch {
  // No random name, which would reach the fuzzer's table of compared strings and change its course.
  Scratch() : path(std::filesystem::temp_directory_path() / ("kiln-fuzz-" + std::to_string(getpid()))) {
    REQUIRE(std::filesystem::create_directory(path));
  }
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string path;
};

}  // namespace

void fail(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
  std::abort();
}

Target::Target(const char* name, void (*run)(std::string_view), Mutator mutate) {
  targets()[name] = {run,
                     mutate != nullptr ? mutate : [](uint8_t* data, size_t size, size_t max_size, unsigned) {
                       return LLVMFuzzerMutate(data, size, max_size);
                     }};
}

const std::string& scratch() {
  static const Scratch directory;
  return directory.path;
}

std::string put(const std::string& name, std::string_view contents) {
  const std::string path = join_path(scratch(), name);
  REQUIRE(write_all(open_for_rewriting(path).get(), contents));
  return path;
}

Parts::Parts(std::string_view input) {
  const std::vector<std::string_view> parts = split(input, '\f');
  text = parts[0];
  if (parts.size() > 1) variables = lines_of(parts[1]);
  for (size_t index = 2; index < parts.size() && index < 2 + 26; ++index)
    files[{static_cast<char>('a' + index - 2)}] = parts[index];
}

ReadFile Parts::reader() const {
  return [this](const std::string& path) {
    const auto file = files.find(path);
    if (file == files.end()) throw std::system_error(ENOENT, std::generic_category(), path);
    return std::string(file->second);
  };
}

Strings lines_of(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, '\n');
  return {lines.begin(), lines.end() - (lines.back().empty() ? 1 : 0)};
}

// libFuzzer leaves options with two dashes alone.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  constexpr std::string_view kOption = "--target=";
  for (const auto& [name, functions] : targets()) {
    if (*count > 1 && (*arguments)[1] == std::string(kOption) + name) chosen = functions;
  }
  if (chosen.run != nullptr) return 0;
  std::fputs("usage: fuzz --target=NAME [LIBFUZZER-ARGUMENTS], with one of these names:\n", stderr);
  for (const auto& [name, functions] : targets()) std::puts(name.c_str());
  std::exit(*count > 1 ? 2 : 0);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen.run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  return chosen.mutate(data, size, max_size, seed);
}

}  // namespace kiln::fuzz
