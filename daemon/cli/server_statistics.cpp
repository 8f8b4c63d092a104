#include "daemon/cli/server_statistics.h"

#include "common/base/text.h"
#include "daemon/reapi/connection.h"
#include "daemon/remote/backends/reapi_store.h"
#include "proto/status.grpc.pb.h"

namespace kiln {
namespace {

using Json = nlohmann::ordered_json;

// The names end up on a terminal, so nothing else is taken from another machine.
bool holds_only_figures(const Json& json, int depth) {
  if (!json.is_object() || depth == 0) return json.is_number();
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (printable_line(item.key()) != item.key() || !holds_only_figures(*item, depth - 1)) return false;
  }
  return true;
}

}  // namespace

Json server_statistics(const pb::FarmSettings& settings) {
  if (settings.url().empty()) throw std::runtime_error("no server is set; see the setting 'remote'");
  if (settings.url().starts_with("s3://"))
    throw std::runtime_error(settings.url() + " is a bucket, which keeps no statistics");
  Connection connection(server_address(settings));
  Connection::Call call(connection,
                        std::chrono::milliseconds(std::max<uint64_t>(settings.timeout_ms(), 5000)));
  pb::ServerStatistics answer;
  const grpc::Status status =
      pb::ServerStatus::NewStub(connection.channel())->GetStatistics(call.context(), {}, &answer);
  if (status.error_code() == grpc::UNIMPLEMENTED) {
    throw std::runtime_error(settings.url() +
                             " gives no statistics: it is another make of server, or an older kiln worker");
  }
  try {
    call.require(status);
  } catch (const RemoteError& error) {
    throw std::runtime_error("no statistics from " + settings.url() + ": " + printable_line(error.what()));
  }
  Json statistics = Json::parse(answer.json(), nullptr, false);
  if (!statistics.is_object() || !holds_only_figures(statistics, 5))
    throw std::runtime_error(settings.url() + " sent malformed statistics");
  return statistics;
}

}  // namespace kiln
