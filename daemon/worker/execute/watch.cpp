#include "daemon/worker/execute/watch.h"

#include <fmt/format.h>

#include <system_error>

#include "daemon/worker/base/failure.h"
#include "daemon/worker/base/limits.h"
#include "daemon/worker/base/tree_walk.h"

namespace kiln {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kMemoryInterval = 25ms;
constexpr auto kDiskInterval = 1s;

void check_disk(const std::string& directory, const ActionRoot& root, int64_t limit) {
  constexpr int64_t kSystemBytes = 128 << 10;  // Mount points, and /etc.
  const int64_t entries = root.entries + static_cast<int64_t>(kMaxTreeEntries);
  if (exceeds(directory, {root.bytes + kSystemBytes + limit, limit, entries})) {
    refuse_as_too_much(
        fmt::format("the action wrote more than {} bytes, {} files or {} levels of directories", limit,
                    kMaxTreeEntries, kMaxTreeDepth));
  }
}

uint64_t checked_memory(const Sandbox& sandbox, uint64_t limit) {
  const ProcessCensus census = sandbox.census();
  if (census.processes > kMaxProcesses)
    refuse_as_too_much(fmt::format("the action has more than {} processes", kMaxProcesses));
  return std::min(census.memory, limit + 1);
}

}  // namespace

std::optional<int> watch_action(const Workspaces::Workspace& workspace, const ActionRoot& root,
                                const ActionLimits& limits, Slots::Claim& claim,
                                const std::stop_token& cancellation) {
  Sandbox& sandbox = *workspace.sandbox;
  const Clock::time_point start = Clock::now();
  Clock::time_point memory_checked = start;
  Clock::time_point disk_checked = start;
  while (!sandbox.wait(kMemoryInterval)) {
    const Clock::time_point now = Clock::now();
    if (cancellation.stop_requested()) throw RemoteError(grpc::CANCELLED, "the action was cancelled");
    if (now - start > limits.time) {
      throw RemoteError(grpc::DEADLINE_EXCEEDED,
                        fmt::format("the action ran for more than {} ms", limits.time.count()));
    }
    if (now - memory_checked >= kMemoryInterval) {
      memory_checked = now;
      const uint64_t memory = checked_memory(sandbox, limits.memory);
      const bool may_stay = claim.note_memory(memory);
      if (memory > limits.memory)
        refuse_as_too_much(fmt::format("the action used more than {} bytes of memory", limits.memory));
      if (!may_stay) return std::nullopt;
    }
    if (now - disk_checked >= kDiskInterval) {
      check_disk(workspace.directory, root, limits.written_bytes);
      disk_checked = Clock::now();
    }
  }
  const int exit_code = sandbox.exit_code();
  if (exit_code == 0) return 0;
  // A client would take these failures for the command's own.
  sandbox.require_no_shortage();
  check_disk(workspace.directory, root, limits.written_bytes);
  if (is_disk_nearly_full(workspace.directory))
    throw std::system_error(ENOSPC, std::generic_category(), "the action failed on a full disk");
  return exit_code;
}

}  // namespace kiln
