#pragma once

#include <string_view>

#include "common/digest.h"
#include "proto/records.pb.h"

namespace kiln {

struct Key {
  Digest digest;
  google::protobuf::RepeatedPtrField<pb::KeyPart> parts;  // For explaining how two keys differ.
};

class KeyBuilder {
 public:
  // Change the tag whenever equal keys could stop meaning equal entries.
  KeyBuilder() { hasher_.add_field("kiln-key-v1"); }

  void add(std::string_view name, std::string_view bytes) { add(name, bytes, bytes); }
  // `shown` stands for the bytes among the parts.
  void add(std::string_view name, std::string_view bytes, std::string_view shown) {
    constexpr size_t kMaxShown = 256 << 10;
    hasher_.add_field(name);
    hasher_.add_field(bytes);
    shown_size_ += shown.size();
    if (shown_size_ > kMaxShown && name == "argument") return;
    pb::KeyPart& part = *key_.parts.Add();
    part.set_name(name.data(), name.size());
    part.set_text(shown.data(), shown.size());
  }
  Digest finish() const { return hasher_.finish(); }
  Key finish_with_parts() && {
    key_.digest = finish();
    return std::move(key_);
  }

 private:
  Hasher hasher_;
  Key key_;
  size_t shown_size_ = 0;
};

}  // namespace kiln
