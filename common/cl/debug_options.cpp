#include "common/cl/debug_options.h"

namespace kiln {

bool DebugOptions::take(std::string_view option) {
  has_precompiled_header_ |= option.starts_with("Yc") || option.starts_with("Yu");
  only_preprocesses_ |= option == "E" || option == "EP" || option == "P";
  const bool is_format = option == "Z7" || option == "Zi" || option == "ZI";
  if (is_format) winner_ = option;
  if (option.starts_with("Fd")) pdb_ = path_in_option(option, 2);
  // /Gm keeps its state beside the PDB, and cl refuses it with /Z7.
  return is_format || option.starts_with("Fd") || option == "FS" || option == "Gm";
}

Strings DebugOptions::replacement(DebugFormat format, std::string_view object, DebugRewrite& rewrite) const {
  if (pdb_ && !only_preprocesses_) rewrite.expected_pdb = output_file(*pdb_, "vc140", ".pdb");
  // cl insists that a precompiled header and its users share one PDB.
  if (format == DebugFormat::OwnPdb && !has_precompiled_header_ && !only_preprocesses_) {
    rewrite.own_pdb = std::string(object) + ".pdb";
  }
  Strings options = rewrite.own_pdb.empty() ? Strings{"/Z7"} : Strings{"/Zi", "/Fd" + rewrite.own_pdb};
  if (winner_ == "ZI") options.insert(options.end(), {"/Gy", "/FC"});
  return options;
}

std::optional<DebugRewrite> rewrite_cl(const ClCommand& command, DebugFormat format) {
  DebugOptions debug;
  ClCommand rest{.for_linker = command.for_linker};
  std::string_view object;
  std::string_view source;
  for (const ClArgument& argument : command.arguments) {
    const std::string_view option = argument.option;
    if (option.starts_with("Fo")) object = path_in_option(option, 2);
    if (!argument.source().empty()) source = argument.source();
    if (!debug.take(option)) rest.arguments.push_back(argument);
  }
  if (!debug.needs_server() || !command.fits_one_line()) return std::nullopt;
  DebugRewrite rewrite{.variables = {{"CL", std::nullopt}, {"_CL_", std::nullopt}}};
  rewrite.arguments = debug.replacement(format, output_file(object, stem_of(source), ".obj"), rewrite);
  for (std::string& word : rest.words()) rewrite.arguments.push_back(std::move(word));
  return rewrite;
}

}  // namespace kiln
