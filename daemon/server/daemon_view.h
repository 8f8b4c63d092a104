#pragma once

#include <string>

#include "daemon/report/builds.h"
#include "proto/local.pb.h"

// A daemon's data for the dashboard, as JSON whose size does not grow with the journal.
namespace kiln {

// The costly part, which changes only with the journal.
std::string journal_view(Events events);
std::string daemon_view(const pb::Statistics& statistics, const Events& running, const std::string& journal);

}  // namespace kiln
