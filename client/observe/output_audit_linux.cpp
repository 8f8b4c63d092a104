#include <sys/resource.h>
#include <sys/statvfs.h>

#include "client/observe/output_audit.h"
#include "client/observe/tracee.h"
#include "common/base/paths.h"
#include "common/formats/truncation.h"
#include "common/os/files.h"

namespace kiln {
namespace {

bool has_reached_a_limit(const std::string& path) {
  const std::optional<FileStat> stamp = stat_file(path);
  if (!stamp || !stamp->is_regular()) return false;
  struct statvfs disk {};
  rlimit limit{};
  return (statvfs(path.c_str(), &disk) == 0 && disk.f_blocks != 0 && disk.f_bavail == 0) ||
         (getrlimit(RLIMIT_FSIZE, &limit) == 0 && stamp->size >= limit.rlim_cur);
}

}  // namespace

void OutputAudit::note_removal(const std::string& path) {
  // Drivers reserve names with empty files.
  if (outputs_.erase(path) != 0 && stat_file(path).value_or(FileStat{}).size != 0) check_file(path);
}

void OutputAudit::note_write(uint32_t thread, uint64_t size, const std::string& program) {
  const auto [process, is_new] = processes_.try_emplace(thread);
  if (is_new) process->second = Tracee(thread).process();
  Writer& writer = writers_[process->second];
  writer.program = base_name(program);
  writer.bytes += size;
}

void OutputAudit::note_exit(uint32_t thread) {
  if (writers_.empty()) return;
  const auto known = processes_.find(thread);
  const auto writer = writers_.extract(known != processes_.end() ? known->second : Tracee(thread).process());
  if (writer.empty()) return;
  std::erase_if(processes_, [&](const auto& pair) { return pair.second == writer.key(); });
  check_count(thread, writer.mapped().program, writer.mapped().bytes);
}

void OutputAudit::check_count(uint32_t thread, const std::string& program, uint64_t expected) {
  const std::optional<uint64_t> written = Tracee(thread).bytes_written();
  lacks_counts_ |= !written;
  if (written && *written < expected && loss_.empty()) loss_ = "a write by " + program + " failed";
}

void OutputAudit::check_file(const std::string& path) {
  if (!loss_.empty()) return;
  if (is_truncated(path)) loss_ = std::string(base_name(path)) + " is cut short";
  if (lacks_counts_ && has_reached_a_limit(path))
    loss_ = "there was no room for " + std::string(base_name(path));
}

std::string OutputAudit::loss() {
  for (const std::string& path : std::exchange(outputs_, {})) check_file(path);
  return loss_;
}

}  // namespace kiln
