#pragma once

#include <unordered_map>

#include "daemon/remote/farm.h"
#include "daemon/remote/upload_queue.h"

namespace kiln {

// The farms that this daemon's launchers have named, each with its uploads.
class Farms {
 public:
  struct Member {
    Member(pb::FarmSettings settings, const Store& store) : farm(std::move(settings)), uploads(farm, store) {}
    ~Member() { farm.close(); }

    Farm farm;
    UploadQueue uploads;
  };

  explicit Farms(const Store& store) : store_(store) {}

  // Never waits for the network.
  std::shared_ptr<Member> find(pb::FarmSettings settings);
  bool is_uploading();
  // Returns what the user should hear.
  Strings finish_uploads();
  // Ends every call, and lets no new one start.
  void close();
  std::vector<pb::FarmCounters> take_counters();

 private:
  std::vector<std::shared_ptr<Member>> all();

  const Store& store_;
  std::mutex mutex_;
  std::unordered_map<Digest, std::shared_ptr<Member>> members_;
};

}  // namespace kiln
