#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "common/os/environment.h"
#include "common/os/response_files.h"

// Stops the fuzzer, which then keeps the input.
#define REQUIRE(condition) ((condition) ? void() : kiln::fuzz::fail(#condition, __FILE__, __LINE__))

// All targets are in one program, since linking is a good part of the build.
namespace kiln::fuzz {

[[noreturn]] void fail(const char* condition, const char* file, int line);

using Mutator = size_t (*)(uint8_t* data, size_t size, size_t max_size, unsigned seed);

// Define one at namespace scope. An exception that leaves `run` is a fault.
struct Target {
  Target(const char* name, void (*run)(std::string_view input), Mutator mutate = nullptr);
};

// An empty directory at the start, and the only place where a target may write.
const std::string& scratch();
// Returns the file's path.
std::string put(const std::string& name, std::string_view contents);

// An input with several parts, between form feeds: its own text, variables on a line each, and
// the contents of files named a, b, c and so on.
struct Parts {
  explicit Parts(std::string_view input);

  Environment environment() const { return Environment(variables); }
  ReadFile reader() const;

  std::string_view text;
  Strings variables;
  std::map<std::string, std::string_view> files;
};

// Without the empty piece after the last line break.
Strings lines_of(std::string_view text);

}  // namespace kiln::fuzz
