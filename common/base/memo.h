#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "common/base/digest.h"

namespace kiln {

// Remembers answers that can be worked out again, for many threads. A full part forgets everything.
template <typename Value>
class Memo {
 public:
  explicit Memo(size_t capacity) : part_capacity_(capacity / kParts) {}

  std::optional<Value> find(const Digest& key) {
    Part& part = part_of(key);
    const std::lock_guard lock(part.mutex);
    const auto found = part.values.find(key);
    return found == part.values.end() ? std::nullopt : std::optional(found->second);
  }

  void remember(const Digest& key, Value value) {
    Part& part = part_of(key);
    const std::lock_guard lock(part.mutex);
    if (part.values.size() >= part_capacity_) part.values.clear();
    part.values.insert_or_assign(key, std::move(value));
  }

 private:
  static constexpr size_t kParts = 64;
  struct Part {
    std::mutex mutex;
    std::unordered_map<Digest, Value> values;
  };

  Part& part_of(const Digest& key) { return parts_[static_cast<unsigned char>(key.bytes.back()) % kParts]; }

  size_t part_capacity_;
  std::array<Part, kParts> parts_;
};

}  // namespace kiln
