#include "daemon/compilers/option.h"

namespace kiln {
namespace {

using enum Form;

// Each may start with / or -. The longest spelling that matches wins.
constexpr OptionRow kOptions[] = {
    {"c", Flag, Role::Phase},
    {"Fo", Prefix, Role::Output},
    {"Fo:", JoinedOrNext, Role::Output},
    {"o", JoinedOrNext, Role::Output},
    {"Tc", JoinedOrNext, Role::Source},
    {"Tp", JoinedOrNext, Role::Source},
    {"clang:", Prefix, Role::HostOptions},

    // Families.
    {"EH", Prefix},
    {"G", Prefix},
    {"O", Prefix},
    {"Q", Prefix},
    {"RTC", Prefix},
    {"W", Prefix},
    {"w", Prefix},
    {"Zc:", Prefix},
    {"Zp", Prefix},
    {"Zm", Prefix},
    {"ZH:", Prefix},
    {"arch:", Prefix},
    {"tune:", Prefix},
    {"diagnostics:", Prefix},
    {"errorReport:", Prefix},
    {"execution-charset:", Prefix},
    {"source-charset:", Prefix},
    {"external:W", Prefix},
    {"fp:", Prefix},
    {"guard:", Prefix},
    {"openmp", Prefix},
    {"permissive", Prefix},
    {"showIncludes", Prefix},
    {"showFilenames", Prefix},
    {"std:", Prefix},
    {"vd", Prefix},
    {"vm", Prefix},
    {"volatile:", Prefix},
    {"Brepro", Prefix},
    {"MP", Prefix},
    {"sdl", Prefix},
    {"JMC", Prefix},
    {"fsanitize=", Prefix},

    {"D", JoinedOrNext},
    {"U", JoinedOrNext},
    {"I", JoinedOrNext},
    {"FI", JoinedOrNext},
    {"external:I", JoinedOrNext},
    {"imsvc", JoinedOrNext},
    {"winsysroot", JoinedOrNext},
    {"vctoolsdir", JoinedOrNext},
    {"vctoolsversion", JoinedOrNext},
    {"winsdkdir", JoinedOrNext},
    {"winsdkversion", JoinedOrNext},
    {"diasdkdir", JoinedOrNext},
    {"FA", Prefix},
    {"Fa", Prefix},
    {"Fd", Prefix},
    {"Fp", Prefix},
    {"Yu", Prefix},
    {"Y-", Flag},
    {"FC", Flag},
    {"FS", Flag},
    {"J", Flag},
    {"X", Flag},
    {"MD", Flag},
    {"MDd", Flag},
    {"MT", Flag},
    {"MTd", Flag},
    {"TC", Flag},
    {"TP", Flag},
    {"Z7", Flag},
    {"Zi", Flag},
    {"ZI", Flag},
    {"Zl", Flag},
    {"Zo", Flag},
    {"bigobj", Flag},
    {"hotpatch", Flag},
    {"nologo", Flag},
    {"utf-8", Flag},
    {"validate-charset", Flag},

    bypass("E", Flag, Reason::PreprocessOnly),
    bypass("EP", Flag, Reason::PreprocessOnly),
    bypass("P", Flag, Reason::PreprocessOnly),
    bypass("Zs", Flag, Reason::NoOutput),
    bypass("?", Flag, Reason::Query),
    bypass("help", Flag, Reason::Query),
    bypass("link", Prefix, Reason::Link),
    bypass("Yc", Prefix, Reason::PrecompiledHeader),
    // It names a variable, which no trace shows.
    bypass("external:env:", Prefix, Reason::UnknownOption),
};

}  // namespace

std::optional<OptionMatch> match_cl_option(std::string_view argument) {
  if (!argument.starts_with('/') && !argument.starts_with('-')) return std::nullopt;
  return longest_match(kOptions, argument.substr(1));
}

}  // namespace kiln
