#pragma once

#include "common/protocol/roots.h"
#include "daemon/model/reason.h"

// What a result needs of the checkout, the toolkit and the names of the command that uses it.
namespace kiln {

void tie(pb::Place& place, RootSet tied);
// For a tie that mapping the roots would not end.
void tie(pb::Place& place, RootSet tied, const Roots& roots, std::string_view cause);
void tie_names(pb::Place& place);
void inherit(pb::Place& place, const pb::Place& of_step);
// Fills in the values that its sets stand for.
void seal(pb::Place& place, const Roots& roots, const std::string& names);

// If the result fits, returns the roots that it has yet to be proven not to depend on.
Result<RootSet> check_place(const pb::Place& place, const Roots& roots, const std::string& names);
// The answer for a result that is unproven and stays so.
Uncacheable depends_on_checkout(const pb::Place& place, const Roots& roots);

}  // namespace kiln
