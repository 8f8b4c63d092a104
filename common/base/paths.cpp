#include "common/base/paths.h"

#include <cctype>

#include "common/base/text.h"

namespace kiln {
namespace {

bool is_slash(std::string_view path, size_t at) {
  return at < path.size() && kSlashes.find(path[at]) != std::string_view::npos;
}

bool has_drive(std::string_view path) {
  return kIsWindows && path.size() >= 2 && path[1] == ':' &&
         std::isalnum(static_cast<unsigned char>(path[0])) != 0;
}

// The length of "/", "C:/" or "//server/share/". 0 if the path is not absolute.
size_t root_length(std::string_view path) {
  if (!kIsWindows) return path.starts_with('/') ? 1 : 0;
  if (has_drive(path)) return is_slash(path, 2) ? 3 : 0;
  if (!is_slash(path, 0) || !is_slash(path, 1)) return 0;
  const size_t share = std::min(path.find_first_of(kSlashes, 2), path.size());
  return std::min(path.find_first_of(kSlashes, share + 1), path.size() - 1) + 1;
}

// Windows also has paths that lack only the drive, or only the directory.
std::string absolute_windows_path(std::string_view directory, std::string_view spelled) {
  std::string path = replace_all(spelled, "\\", "/");
  if (path.starts_with("//?/UNC/")) path.erase(2, 6);
  if (path.starts_with("//?/")) path.erase(0, 4);
  if (!is_absolute(path)) {
    const std::string base = replace_all(directory, "\\", "/");
    if (has_drive(path)) {
      const bool is_current = is_same_path(path.substr(0, 2), base.substr(0, 2));
      path = (is_current ? base : path.substr(0, 2)) + '/' + path.substr(2);
    } else {
      path = (path.starts_with('/') ? base.substr(0, root_length(base)) : base) + '/' + path;
    }
  }
  const size_t root = root_length(path);
  std::string clean = path.substr(0, root);
  if (!clean.ends_with('/')) clean += '/';
  if (has_drive(clean)) clean[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(clean[0])));
  for (const std::string_view name : split(std::string_view(path).substr(root), '/')) {
    if (name == "..") {
      clean.resize(parent_of(clean).size());
    } else if (!name.empty() && name != ".") {
      clean = join_path(clean, name);
    }
  }
  return clean;
}

}  // namespace

bool is_absolute(std::string_view path) { return root_length(path) != 0; }

std::string_view base_name(std::string_view path) {
  return path.substr((kIsWindows ? path.find_last_of(kSlashes) : path.rfind('/')) + 1);
}

std::string_view parent_of(std::string_view path) {
  const size_t name = path.size() - base_name(path).size();
  return name == 0 ? "." : path.substr(0, std::max({name - 1, root_length(path), size_t{1}}));
}

std::string_view stem_of(std::string_view path) {
  const std::string_view name = base_name(path);
  return name.substr(0, name.rfind('.'));
}

std::string_view extension_of(std::string_view path) { return base_name(path).substr(stem_of(path).size()); }

std::string program_name(std::string_view path) {
  const bool is_exe = lower_case(extension_of(path)) == ".exe";
  return is_exe || kIsWindows ? lower_case(is_exe ? stem_of(path) : base_name(path))
                              : std::string(base_name(path));
}

std::string join_path(std::string_view directory, std::string_view name) {
  if (directory.empty() || is_absolute(name)) return std::string(name);
  if (is_slash(name, 0) || has_drive(name)) return absolute_path(directory, name);
  std::string path;
  path.reserve(directory.size() + name.size() + 1);
  path = directory;
  if (!ends_with_slash(path)) path += '/';
  return path += name;
}

std::string absolute_path(std::string_view directory, std::string_view path) {
  if (kIsWindows) return absolute_windows_path(directory, path);
  std::string joined = join_path(directory, path);
  if (!has_text(joined, "/.") && !has_text(joined, "//") && !joined.ends_with('/')) return joined;
  std::string clean;
  for (const std::string_view name : split(joined, '/')) {
    if (!name.empty() && name != ".") clean.append("/").append(name);
  }
  return clean.empty() ? "/" : clean;
}

std::string with_native_slashes(std::string_view path) {
  return kIsWindows ? replace_all(path, "/", "\\") : std::string(path);
}

}  // namespace kiln
