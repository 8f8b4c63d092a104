#pragma once

#include <optional>

#include "common/cl/command.h"

// With /Zi, every compile sends its types through one mspdbsrv into one PDB. These rewrite a command
// so that it shares neither.
namespace kiln {

enum class DebugFormat { InObject, OwnPdb };

// Names a private mspdbsrv. kiln's values start with the prefix.
inline constexpr std::string_view kPdbServerVariable = "_MSPDBSRV_ENDPOINT_";
inline constexpr std::string_view kOwnPdbServerPrefix = "kiln-";
inline bool has_own_pdb_server(const Environment& environment) {
  return environment.value_or(kPdbServerVariable, "").starts_with(kOwnPdbServerPrefix);
}

struct DebugRewrite {
  Strings arguments;
  // Each is to be set, or removed if it has no value.
  std::vector<std::pair<std::string, std::optional<std::string>>> variables;
  std::string expected_pdb;  // What /Fd named, which the compile no longer writes.
  std::string own_pdb;
};

// Collects what the options of one command, in cl's order, say about debug information.
class DebugOptions {
 public:
  // True for an option that replacement() stands in for.
  bool take(std::string_view option);
  bool needs_server() const { return winner_ == "Zi" || winner_ == "ZI"; }
  // Fills in the PDBs of `rewrite`.
  Strings replacement(DebugFormat format, std::string_view object, DebugRewrite& rewrite) const;

 private:
  std::string winner_;
  std::optional<std::string> pdb_;
  bool has_precompiled_header_ = false;
  bool only_preprocesses_ = false;
};

// Nothing if the command can stay as it is.
std::optional<DebugRewrite> rewrite_cl(const ClCommand& command, DebugFormat format);
// For nvcc on Windows. Throws BadResponseFile.
std::optional<DebugRewrite> rewrite_nvcc(const Strings& arguments, const Environment& environment,
                                         const ReadFile& read_file, DebugFormat format);

}  // namespace kiln
