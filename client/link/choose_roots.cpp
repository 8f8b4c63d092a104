#include "client/link/choose_roots.h"

#include <array>
#include <filesystem>

#include "common/base/path_map.h"
#include "common/os/files.h"

namespace kiln {
namespace {

constexpr size_t kMaxOfCheckout = 10;

std::string without_links(const std::string& path) {
  std::error_code missing;
  const std::string real = std::filesystem::canonical(path, missing).string();
  return missing ? path : real;
}

// Compilers escape some letters, and have the system's directories built into them.
bool can_be_root(const std::string& directory) {
  constexpr std::array kOfSystem = {
      "/usr/include", "/usr/local/include", "/usr/lib", "/usr/share", "/usr/bin", "/etc", "/proc", "/sys",
      "/dev",         "/kiln-root"};
  const auto overlaps = [&](std::string_view other) {
    return is_within(directory, other) || is_within(other, directory);
  };
  return directory.size() > 1 && directory.find_first_of("=$#:\"'\\\t\n") == std::string::npos &&
         std::ranges::none_of(kOfSystem, overlaps);
}

void add(const std::string& directory, Strings& roots) {
  if (can_be_root(directory) && !contains(roots, directory) && roots.size() < kMaxOfCheckout)
    roots.push_back(directory);
}

// One directory that holds checkouts, and not just one checkout with its build directory beside it.
bool is_parent_of_checkouts(const Strings& listed, const Checkout& checkout) {
  if (listed.size() != 1 || checkout.sources == listed[0] || !is_within(checkout.sources, listed[0]))
    return false;
  return is_within(checkout.build, checkout.sources) || parent_of(checkout.sources) != listed[0];
}

Strings found_roots(const Checkout& checkout, bool are_mapped) {
  Strings roots;
  add(checkout.sources, roots);
  // A debugger looks for sources from the top of the checkout.
  if (!are_mapped || !checkout.is_built_in_place || !PathMap(roots).index_of(checkout.build))
    add(checkout.build, roots);
  add(checkout.above, roots);
  return roots;
}

// The directory above nvcc's own, as nvcc will spell it.
std::optional<std::string> toolkit_of(const CommandLine& compiler, const Environment& environment) {
  if (!compiler.program.ends_with("/bin/nvcc")) return std::nullopt;
  const std::string_view folder = parent_of(compiler.program);
  const bool is_spelled_so = compiler.arguments[0] == "nvcc"
                                 ? contains(split(environment.value_or("PATH", ""), ':'), folder)
                                 : compiler.arguments[0] == absolute_path("/", compiler.program);
  if (!is_spelled_so || !stat_file(compiler.program + ".profile")) return std::nullopt;
  return std::string(parent_of(folder));
}

}  // namespace

void choose_roots(const CommandLine& compiler, const Environment& environment, const Settings& settings,
                  pb::Command& command) {
  if (kIsWindows) return;  // No documented option keeps cl from writing a checkout's paths.
  const Checkout& checkout = settings.checkout;
  Strings roots(settings.base_dir.size());
  std::ranges::transform(settings.base_dir, roots.begin(), without_links);
  const bool is_automatic = settings.maps_found_roots || is_parent_of_checkouts(roots, checkout);
  if (is_automatic || !PathMap(roots).index_of(command.directory())) {
    const bool are_mapped = is_automatic || !checkout.random.empty();
    roots = found_roots(checkout, are_mapped);
    command.set_keeps_paths(!are_mapped);
    command.set_maps_for_debugger(is_automatic && checkout.random.empty() &&
                                  contains(roots, checkout.sources));
  }
  for (const std::string& random : checkout.random) {
    const std::string real = without_links(random);
    if (std::ranges::none_of(roots, [&](const std::string& root) { return is_within(root, real); }))
      add(real, roots);
  }
  if (!PathMap(roots).index_of(command.directory())) roots.clear();
  if (roots.empty()) command.set_keeps_paths(true);

  if (const std::optional<std::string> toolkit = toolkit_of(compiler, environment)) {
    const std::string real = without_links(*toolkit);
    const auto is_free = [&](const std::string& path) { return can_be_root(path) && !contains(roots, path); };
    command.set_has_toolkit(is_free(real) && is_free(*toolkit));
    if (command.has_toolkit()) roots.insert(roots.end(), {real, *toolkit});
  }
  command.mutable_roots()->Add(roots.begin(), roots.end());
}

}  // namespace kiln
