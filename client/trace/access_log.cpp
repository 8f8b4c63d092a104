#include "client/trace/access_log.h"

#include <chrono>
#include <thread>

#include "common/stamp_message.h"
#include "common/text.h"

namespace kiln {
namespace {

// Past this the report would be over the limit of a message.
constexpr int kMaxAccesses = 500'000;

bool same_state(const std::optional<Stamp>& first, const std::optional<Stamp>& second) {
  // Names come and go in a directory without making it another one.
  if (first && second && first->is_directory()) return second->is_directory();
  return first == second;
}

}  // namespace

AccessLog::AccessLog() { trace_.set_started_ns(wall_clock_ns()); }

uint32_t AccessLog::add_program(std::string_view name, bool is_script) {
  const std::lock_guard lock(mutex_);
  pb::Program* program = trace_.add_programs();
  program->set_name(std::string(name));
  program->set_is_script(is_script);
  return trace_.programs_size() - 1;
}

void AccessLog::record_gap(pb::Trace::Gap gap) {
  const std::lock_guard lock(mutex_);
  if (trace_.gap() == pb::Trace::NONE) trace_.set_gap(gap);
}

void AccessLog::record_start(const std::string& program) {
  const std::lock_guard lock(mutex_);
  trace_.add_started_programs(program);
}

void AccessLog::record_headers(const Strings& paths) {
  const std::lock_guard lock(mutex_);
  trace_.mutable_listed_headers()->Add(paths.begin(), paths.end());
}

void AccessLog::record(const std::string& path, Use use, uint32_t program) {
  const std::lock_guard lock(mutex_);
  std::optional<Stamp> stamp = stamp_of(path);
  const auto known = by_path_.find(path);
  pb::Access* access = known == by_path_.end() ? nullptr : known->second;
  if (access == nullptr) {
    if (trace_.accesses_size() == kMaxAccesses) return record_gap(pb::Trace::UNSEEN_ACCESS);
    access = trace_.add_accesses();
    access->set_path(path);
    by_path_.emplace(access->path(), access);
    if (stamp) *access->mutable_stamp() = to_message(*stamp);
  } else if (!access->written() && !access->removed() && !same_state(first_stamp(*access), stamp)) {
    access->set_unstable(true);
  }
  if (!contains(access->programs(), program)) access->add_programs(program);

  switch (use) {
    case Use::Probe:
      break;
    case Use::Read:
      if (!stamp || access->written() || access->read()) break;
      access->set_read(true);
      if (stamp->is_regular() && settled_stamp(path, stamp) != stamp) access->set_unstable(true);
      break;
    case Use::List:
      access->set_listed(true);
      break;
    case Use::Write:
      access->set_written(true);
      break;
    case Use::Update:
      if (stamp && !access->written()) access->set_patched(true);
      access->set_written(true);
      break;
    case Use::Append:
      if (!access->written()) access->set_appended(true);
      break;
    case Use::Remove:
      if (stamp) access->set_removed(true);
      break;
  }
}

std::vector<std::string> AccessLog::sources_read() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> paths;
  for (const pb::Access& access : trace_.accesses()) {
    const bool is_program =
        first_stamp(access).value_or(Stamp{}).is_executable() && extension_of(access.path()).empty();
    if (access.read() && !is_program && !has_text(base_name(access.path()), ".so"))
      paths.push_back(access.path());
  }
  return paths;
}

// An edit in the same tick of the file system's clock as the one before leaves the stamp as it was.
// So the compiler waits for that tick to end before it reads a fresh file.
std::optional<Stamp> AccessLog::settled_stamp(const std::string& path, std::optional<Stamp> stamp) {
  const int64_t now = wall_clock_ns();
  if (stamp->is_settled(now) || stamp->changed_ns <= settled_up_to_ns_ || path.starts_with("/proc/") ||
      path.starts_with("/sys/")) {
    return stamp;
  }
  const int64_t age = std::max<int64_t>(now - stamp->changed_ns, 0);
  std::this_thread::sleep_for(std::chrono::nanoseconds(stamp->tick_ns() - age));
  settled_up_to_ns_ = stamp->changed_ns;
  return stamp_of(path);
}

}  // namespace kiln
