#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "daemon/reapi/blob_service.h"
#include "daemon/worker/base/options.h"

namespace kiln {

class Activity;
class DiskCache;
class Toolchains;

struct Job {
  std::optional<re::Action> action;  // If absent, it is read by its digest.
  re::Digest action_digest;
  std::string mnemonic;  // Jobs with the same one are expected to need as much memory. May be empty.
  // Has the inputs that the worker's cache lacks, and gets the outputs. Null if that cache is the CAS.
  BlobService* remote = nullptr;
  std::stop_token cancellation;
  std::function<void()> on_start;  // Called, if set, when the job has got its slot.
};

// Runs actions in sandboxes, for any number of threads.
class Executor {
 public:
  // Throws, with the cause in words, if the directory or the sandbox is unusable.
  explicit Executor(const WorkerOptions& options);
  ~Executor();

  // Waits for a slot and for memory. Never throws: a failure is the response's status, which is
  // CANCELLED after a cancellation, and the remote's own code if a transfer failed.
  re::ExecuteResponse execute(const Job& job);

  // The toolchain_id() of each toolchain that is still installed as it was, sorted.
  Strings toolchain_ids() const;

  Activity& activity();
  DiskCache& cache();
  const Toolchains& toolchains() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace kiln
