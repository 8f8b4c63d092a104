#pragma once

#include "proto/journal.pb.h"

namespace kiln {

using Changes = google::protobuf::RepeatedPtrField<pb::Change>;

}  // namespace kiln
