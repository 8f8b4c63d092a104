#include "daemon/report/journal.h"

#include <fmt/format.h>

#include <cstring>

#include "common/base/text.h"
#include "common/os/local_socket.h"
#include "common/os/log.h"
#include "daemon/compilers/tools/variables.h"
#include "daemon/model/key.h"

namespace kiln {
namespace {

constexpr size_t kMaxPending = 8 << 20;
constexpr size_t kMaxFileSize = 64 << 20;
constexpr size_t kMaxFiles = 200;
constexpr uint64_t kFilesWhenFull = 8;

// The first release wrote down the value of any variable whose name started like a compiler's.
void hide_secrets(pb::Event& event) {
  for (pb::Change& change : *event.mutable_changes()) {
    if (change.kind() != "variable" || change.name() == "PWD" || is_compiler_variable(change.name()))
      continue;
    for (std::string* value : {change.mutable_before(), change.mutable_after()}) {
      if (!value->empty() && !is_placeholder(*value)) *value = placeholder_for(*value);
    }
  }
}

void parse_records(std::string_view bytes, Events& events) {
  for (FrameHeader header{}; bytes.size() >= header.size();) {
    std::memcpy(header.data(), bytes.data(), header.size());
    bytes.remove_prefix(header.size());
    const uint32_t length = frame_length(header);
    pb::Event event;
    if (length == 0 || length > bytes.size() || !event.ParseFromArray(bytes.data(), static_cast<int>(length)))
      return;
    hide_secrets(event);
    events.push_back(std::move(event));
    bytes.remove_prefix(length);
  }
}

}  // namespace

void Journal::add(const pb::Event& event) {
  const std::string record = frame(event.SerializeAsString());
  const std::lock_guard lock(pending_mutex_);
  if (pending_.size() < kMaxPending) pending_ += record;
  ++revision_;
}

void Journal::flush(uint64_t max_bytes) {
  const std::lock_guard files_lock(files_mutex_);
  std::unique_lock lock(pending_mutex_);
  const std::string records = std::exchange(pending_, {});
  lock.unlock();
  if (records.empty()) return;
  if (file_.empty() || file_size_ > max_bytes / kFilesWhenFull) {
    make_private_directory(directory_);
    const std::vector<DirectoryEntry> files = list_directory(directory_);
    uint64_t kept = 0;
    for (size_t age = 0; age < files.size(); ++age) {
      const std::string path = join_path(directory_, files[files.size() - 1 - age].name);
      kept += stat_file(path).value_or(FileStat{}).size;
      if (kept > max_bytes - max_bytes / kFilesWhenFull || age >= kMaxFiles) remove_file(path);
    }
    file_ =
        fmt::format("{}/{:012}", directory_, files.empty() ? 0 : std::atoll(files.back().name.c_str()) + 1);
    file_size_ = 0;
  }
  file_size_ += records.size();
  if (!append_to_file(file_, records)) throw_errno("cannot write " + std::exchange(file_, ""));
}

Events Journal::read() {
  const std::lock_guard files_lock(files_mutex_);
  Events events;
  for (const DirectoryEntry& file : list_directory(directory_)) {
    log_failure_of("read the journal",
                   [&] { parse_records(read_file(join_path(directory_, file.name), kMaxFileSize), events); });
  }
  std::unique_lock lock(pending_mutex_);
  const std::string pending = pending_;
  lock.unlock();
  parse_records(pending, events);
  return events;
}

void Journal::clear() {
  const std::scoped_lock lock(files_mutex_, pending_mutex_);
  for (const DirectoryEntry& file : list_directory(directory_)) remove_file(join_path(directory_, file.name));
  pending_.clear();
  file_.clear();
  ++revision_;
}

}  // namespace kiln
