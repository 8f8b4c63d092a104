#include "common/release.h"

#include "common/files.h"
#include "common/process.h"

namespace kiln {

std::string version_text() {
  return std::to_string(KILN_MAJOR) + '.' + std::to_string(KILN_MINOR) + '.' + std::to_string(KILN_PATCH);
}

std::string daemon_executable() {
  const std::string own = own_executable();
  const std::string name = "kilnd" + std::string(kProgramSuffix);
  const std::string_view directory = parent_of(own);
  return join_path(is_same_path(base_name(directory), "msbuild") ? parent_of(directory) : directory, name);
}

pb::Release own_release() {
  pb::Release release;
  release.set_version(KILN_MAJOR * 1'000'000 + KILN_MINOR * 1'000 + KILN_PATCH);
  release.set_built_ns(stamp_of(daemon_executable()).value_or(Stamp{}).modified_ns);
  return release;
}

bool is_later(const pb::Release& first, const pb::Release& second) {
  return std::pair(first.version(), first.built_ns()) > std::pair(second.version(), second.built_ns());
}

}  // namespace kiln
