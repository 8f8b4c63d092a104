#include "daemon/remote/farms.h"

#include "daemon/inputs/memo.h"
#include "daemon/reapi/token.h"

namespace kiln {
namespace {

constexpr size_t kFarmsWorthKeeping = 8;

// Returns why not, if the file cannot be read.
std::string read_token(pb::FarmSettings& settings) {
  try {
    settings.set_token(token_from(settings.token(), settings.token_file()));
    return "";
  } catch (const std::exception& error) {
    return error.what();
  }
}

// Renewed credentials make a new connection.
Digest identity_of(const pb::FarmSettings& settings) {
  Hasher hasher;
  hasher.add_field(settings.SerializeAsString());
  for (const std::string& path : {settings.ca_file(), settings.certificate_file(), settings.key_file()})
    hasher.add(digest_of(stamp_of(path).value_or(Stamp{})).view());
  return hasher.finish();
}

}  // namespace

std::shared_ptr<Farms::Member> Farms::find(pb::FarmSettings settings) {
  const std::string problem = read_token(settings);
  const Digest identity = identity_of(settings);
  const std::lock_guard lock(mutex_);
  if (!members_.contains(identity) && members_.size() >= kFarmsWorthKeeping) {
    std::erase_if(members_, [](const auto& known) {
      return known.second.use_count() == 1 && known.second->uploads.is_empty();
    });
  }
  std::shared_ptr<Member>& member = members_[identity];
  if (!member) member = std::make_shared<Member>(std::move(settings), store_);
  if (!problem.empty()) member->farm.tell("token", "going on without a token: " + problem);
  return member;
}

std::vector<std::shared_ptr<Farms::Member>> Farms::all() {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Member>> members;
  members.reserve(members_.size());
  for (const auto& [identity, member] : members_) members.push_back(member);
  return members;
}

bool Farms::is_uploading() {
  return std::ranges::any_of(all(), [](const auto& member) { return member->uploads.is_busy(); });
}

Strings Farms::finish_uploads() {
  Strings notices;
  for (const auto& member : all()) {
    member->uploads.finish();
    for (std::string& notice : member->farm.take_notices()) notices.push_back(std::move(notice));
  }
  return notices;
}

void Farms::close() {
  for (const auto& member : all()) member->farm.close();
}

std::vector<pb::FarmCounters> Farms::take_counters() {
  std::vector<pb::FarmCounters> counters;
  for (const auto& member : all())
    counters.emplace_back(member->farm.take_counters()).set_uploaded(member->uploads.take_count());
  return counters;
}

}  // namespace kiln
