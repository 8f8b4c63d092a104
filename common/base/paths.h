#pragma once

#include <string>
#include <string_view>

#include "common/base/platform.h"

// These work on text alone; std::filesystem::path is too slow for thousands of headers.
// On Windows they take both slashes, and an absolute path is kept as C:/dir or //server/share/dir.
namespace kiln {

inline constexpr std::string_view kSlashes = kIsWindows ? "/\\" : "/";

inline constexpr size_t kMaxPathLength = 4096;

bool is_absolute(std::string_view path);
inline bool ends_with_slash(std::string_view path) {
  return !path.empty() && kSlashes.find(path.back()) != std::string_view::npos;
}
std::string_view base_name(std::string_view path);
// A root is its own parent.
std::string_view parent_of(std::string_view path);
std::string_view stem_of(std::string_view path);
std::string_view extension_of(std::string_view path);
// "cl" for C:\VC\CL.EXE.
std::string program_name(std::string_view path);
std::string join_path(std::string_view directory, std::string_view name);
// Drops "." and doubled slashes. Keeps "..", whose meaning depends on links, except on Windows.
std::string absolute_path(std::string_view directory, std::string_view path);
// As the system's own programs write it.
std::string with_native_slashes(std::string_view path);

// Equal for two spellings that the system takes for the same name.
std::string folded_path(std::string_view path);
inline bool is_same_path(std::string_view first, std::string_view second) {
  return first == second || (kIsWindows && folded_path(first) == folded_path(second));
}

// Whether `path` is `directory` or lies below it, letter for letter.
inline bool is_within(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) && (path.size() == directory.size() || path[directory.size()] == '/');
}

}  // namespace kiln
