#include "daemon/compilers/nvcc/module_id.h"

#include <fmt/format.h>

namespace kiln {

bool may_export_module_id(const pb::ModuleId& id, std::string_view preprocessed) {
  constexpr std::string_view kKeyword = "namespace";
  if (id.is_relocatable()) return true;
  for (size_t at = preprocessed.find(kKeyword); at != std::string_view::npos;
       at = preprocessed.find(kKeyword, at + 1)) {
    const size_t next = preprocessed.find_first_not_of(" \t\r\n", at + kKeyword.size());
    const std::string_view rest = preprocessed.substr(std::min(next, preprocessed.size()));
    // An attribute or a line marker may stand before the brace.
    if (rest.starts_with('{') || rest.starts_with('[') || rest.starts_with('#') || rest.starts_with("<%") ||
        rest.starts_with("__attribute"))
      return true;
  }
  return false;
}

Strings seed_arguments(const pb::ModuleId& id, bool may_be_exported, const Digest& key,
                       const PathMap& path_map) {
  if (!id.takes_seed()) return {};
  Hasher seed;
  seed.add_field(id.object());
  if (may_be_exported) {
    seed.add_field(key.view());
    for (const std::string& root : path_map.directories()) seed.add_field(root);
  }
  return {"--frandom-seed", std::to_string(std::stoul(seed.finish().hex().substr(0, 8), nullptr, 16))};
}

std::string mark_of(const Strings& seed) {
  return fmt::format("_{:08x}", std::strtoul(seed.back().c_str(), nullptr, 10));
}

bool is_seeded(std::string_view module_id, const Strings& seed) {
  return !seed.empty() && module_id.ends_with(mark_of(seed));
}

// As in _ad63c04f_4_a_cu_1489ca69_7675.
bool holds_process_id(std::string_view module_id) {
  const std::vector<std::string_view> parts = split(module_id, '_');
  if (parts.size() < 3) return false;
  const std::string_view time = parts[parts.size() - 2];
  return time.size() == 8 && time.find_first_not_of("0123456789abcdef") == std::string_view::npos &&
         !parts.back().empty() && parts.back().find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace kiln
