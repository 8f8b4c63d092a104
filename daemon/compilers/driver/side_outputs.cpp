#include "daemon/compilers/driver/side_outputs.h"

#include <array>

namespace kiln {
namespace {

constexpr std::array<std::string_view, 6> kNamingOptions = {
    "-MF", "-MJ", "--dependency-output", "--serialize-diagnostics", "-Wp,-MD,", "-Wp,-MMD,"};
constexpr std::array kDerivedExtensions = {".d", ".dwo", ".gcno", ".su", ".ci"};

void add_named(const Strings& arguments, Strings& outputs) {
  for (size_t at = 0; at < arguments.size(); ++at) {
    for (const std::string_view option : kNamingOptions) {
      if (!arguments[at].starts_with(option)) continue;
      std::string_view value = std::string_view(arguments[at]).substr(option.size());
      if (value.starts_with('=')) value.remove_prefix(1);
      if (value.empty() && at + 1 < arguments.size()) value = arguments[at + 1];
      outputs.emplace_back(value);
    }
  }
}

}  // namespace

Strings named_outputs(const Invocation& invocation) {
  Strings outputs = {invocation.output};
  outputs.insert(outputs.end(), invocation.named.outputs.begin(), invocation.named.outputs.end());
  if (!invocation.named.header_list.empty()) outputs.push_back(invocation.named.header_list);
  if (invocation.is_for_windows && invocation.kind == Invocation::Kind::Nvcc) return outputs;
  add_named(invocation.arguments, outputs);
  add_named(invocation.implicit_arguments, outputs);
  return outputs;
}

bool is_rewritten_in_place(const std::string& path, const std::string& primary) {
  constexpr std::array kRewritten = {".s", ".ptx", ".cubin", ".fatbin", ".optixir", ".ltoir", ".ii"};
  return path == primary ? contains(kRewritten, extension_of(path)) : extension_of(path) != ".dwo";
}

bool may_write(const Invocation& invocation, const std::string& directory, const std::string& path) {
  const std::string output = absolute_path(directory, invocation.output);
  const bool is_derived = (parent_of(path) == parent_of(output) || parent_of(path) == directory) &&
                          (stem_of(path) == stem_of(output) || stem_of(path) == stem_of(invocation.source)) &&
                          contains(kDerivedExtensions, extension_of(path)) && !has_text(path, {"\0", 1});
  const auto is_it = [&](const std::string& named) {
    return is_same_path(absolute_path(directory, named), path);
  };
  return is_derived || std::ranges::any_of(named_outputs(invocation), is_it);
}

}  // namespace kiln
