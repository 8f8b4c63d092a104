#pragma once

#include <set>

#include "daemon/inputs/review/trace_review.h"
#include "daemon/inputs/review/unseen_inputs.h"

namespace kiln {

// Whether a program ran that may act on anything, apart from a script that only starts the compiler.
bool has_wrapper(const pb::Report& report, const UnseenInputs& unseen);

// Of the variables that count by their effect, those whose values this run may have depended on.
std::set<std::string> variables_with_effect(const pb::Report& report, const Invocation& invocation,
                                            const ClassifiedTrace& classified, const UnseenInputs& unseen);

}  // namespace kiln
