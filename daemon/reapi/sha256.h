#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/formats/blob_file.h"
#include "proto/reapi/remote_execution.pb.h"

struct evp_md_ctx_st;

namespace kiln {

namespace re = build::bazel::remote::execution::v2;

class Sha256 {
 public:
  Sha256();
  void add(std::string_view bytes);
  int64_t size() const { return size_; }
  re::Digest finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> state_;
  int64_t size_ = 0;
};

re::Digest sha256_of(std::string_view bytes);
re::Digest sha256_of_source(const Source& source);
// Throws if the file cannot be read.
re::Digest sha256_of_file(const std::string& path);

// 64 lower-case hex digits and a size that is not negative. Only then is a digest safe in a path.
bool is_well_formed(const re::Digest& digest);
// HASH/SIZE, as in resource names.
std::string name_of(const re::Digest& digest);

inline bool is_same(const re::Digest& first, const re::Digest& second) {
  return first.hash() == second.hash() && first.size_bytes() == second.size_bytes();
}

}  // namespace kiln
