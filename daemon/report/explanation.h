#pragma once

#include "daemon/report/builds.h"

// What `kiln explain` prints.
namespace kiln {

// `findings` has one command's event, after those of its steps.
std::string explain_compile(const pb::Findings& findings, bool as_json);
std::string summarise_build(const Events& events);
std::string explain_build(const Events& events, bool as_json);

// Empty if nothing limits it.
std::string cutoff_limit_text(const pb::CutoffLimit& limit);

}  // namespace kiln
