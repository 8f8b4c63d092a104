#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/base/digest.h"
#include "common/os/files.h"

namespace kiln {

// Saves the stat of each header that hit after hit depends on, by having the kernel report anything
// that opens or changes it. A claim is a digest that stands for "these files of this directory have
// these contents". The files themselves are watched, so an edit through a hard link counts too.
class FileWatcher {
 public:
  FileWatcher();

  // Takes in all that has happened. Call it before each round of vouches_for().
  void catch_up();
  bool vouches_for(const Digest& claim);

  // Call before checking a claim by stat. Once that has been done often enough to be worth it, this
  // watches the files and returns a ticket, for confirm() if the check then passes.
  // `names` are each ended by a NUL.
  std::optional<uint64_t> begin_check(const Digest& claim, const std::string& directory,
                                      const std::string& names);
  void confirm(const Digest& claim, uint64_t ticket);

 private:
  using Clock = std::chrono::steady_clock;
  struct Watch {
    std::vector<Digest> claims;
    bool is_roots = false;
  };
  struct Claim {
    int checks = 0;
    int checks_needed = 2;  // Doubles each time that its files are disturbed.
    uint64_t ticket = 0;    // Not 0 while they are watched.
    bool has_roots_files = false;
    Clock::time_point holds_until;  // In the past until it is confirmed.
  };

  void start_over();
  void withdraw_claims_on(int watch);
  bool watch_files(const Digest& claim, const std::string& directory, const std::string& names);

  std::mutex mutex_;
  Handle events_;
  Handle mounts_;
  size_t max_watches_ = 0;
  size_t dependencies_ = 0;
  uint64_t last_ticket_ = 0;
  Clock::time_point caught_up_at_;
  std::unordered_map<Digest, Claim> claims_;
  std::unordered_map<int, Watch> watches_;
};

}  // namespace kiln
