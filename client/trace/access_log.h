#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "common/files.h"
#include "common/text.h"
#include "proto/local.pb.h"

namespace kiln {

enum class Use { Probe, Read, List, Write, Update, Append, Remove };

// Collects a trace. Each use is recorded while the compiler waits, just before it happens.
// Several runs may share one.
class AccessLog {
 public:
  AccessLog();

  uint32_t add_program(std::string_view name, bool is_script);
  void record(const std::string& path, Use use, uint32_t program);
  void record_gap(pb::Trace::Gap gap);
  // Where nothing is traced, these two are all that is known.
  void record_start(const std::string& program);
  void record_headers(const Strings& paths);
  // For files that nothing else can change.
  void assume_files_are_settled() { settled_up_to_ns_ = INT64_MAX; }
  // The files read so far, without programs.
  std::vector<std::string> sources_read() const;
  pb::Trace take() { return std::move(trace_); }

 private:
  std::optional<Stamp> settled_stamp(const std::string& path, std::optional<Stamp> stamp);

  mutable std::recursive_mutex mutex_;
  pb::Trace trace_;
  std::unordered_map<std::string_view, pb::Access*> by_path_;
  int64_t settled_up_to_ns_ = 0;
};

}  // namespace kiln
