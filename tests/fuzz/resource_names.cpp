#include "daemon/reapi/remote_error.h"
#include "daemon/worker/listen/resource_name.h"
#include "tests/fuzz/fuzz.h"

namespace kiln::fuzz {
namespace {

const Target kResourceName("resource_name", [](std::string_view input) {
  Resource resource;
  try {
    resource = parse_resource(std::string(input));
  } catch (const RemoteError& error) {
    REQUIRE(error.code == grpc::INVALID_ARGUMENT);
    return;
  }
  // The hash becomes a file's name.
  const std::string& hash = resource.digest.hash();
  REQUIRE(hash.size() == 64 && hash.find_first_not_of("0123456789abcdef") == std::string::npos);
  const std::string kind = resource.is_zstd ? "compressed-blobs/zstd/" : "blobs/";
  REQUIRE(has_text(input, kind + hash + '/') && resource.digest.size_bytes() >= 0);
  REQUIRE(is_same(parse_resource(kind + name_of(resource.digest)).digest, resource.digest));
});

}  // namespace
}  // namespace kiln::fuzz
