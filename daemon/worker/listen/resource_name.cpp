#include "daemon/worker/listen/resource_name.h"

#include <charconv>

#include "common/base/text.h"
#include "daemon/worker/base/failure.h"
#include "daemon/worker/base/limits.h"

namespace kiln {

Resource parse_resource(const std::string& name) {
  if (name.size() > kMaxResourceNameBytes)
    refuse_as_invalid("a resource name is longer than " + std::to_string(kMaxResourceNameBytes) + " bytes");
  const std::vector<std::string_view> parts = split(name, '/');
  auto part =
      std::ranges::find_if(parts, [](auto text) { return text == "blobs" || text == "compressed-blobs"; });
  Resource resource;
  if (part != parts.end() && *part == "compressed-blobs") {
    if (++part == parts.end() || *part != "zstd") refuse_as_invalid("the only compressor is zstd");
    resource.is_zstd = true;
  }
  if (parts.end() - part < 3) refuse_as_invalid("not a blob's name: " + name);
  int64_t size = -1;
  const char* const end = part[2].data() + part[2].size();
  if (std::from_chars(part[2].data(), end, size).ptr != end) size = -1;
  resource.digest.set_hash(std::string(part[1]));
  resource.digest.set_size_bytes(size);
  require_well_formed(resource.digest);
  return resource;
}

}  // namespace kiln
