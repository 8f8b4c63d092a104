#include "common/protocol/roots.h"

#include <span>
#include <stdexcept>

namespace kiln {

Roots::Roots(const pb::Command& command)
    : all_(command.roots()),
      checkout_count_(command.roots_size() - (command.has_toolkit() && command.roots_size() >= 2 ? 2 : 0)),
      keeps_paths_(command.keeps_paths()) {
  if (all_.directories().size() > kRootDigits.size())
    throw std::runtime_error("a command has too many roots");
}

PathMap Roots::mapped() const {
  return PathMap(std::span(all_.directories()).first(keeps_paths_ ? 0 : checkout_count_));
}

bool Roots::is_toolkit_linked() const {
  return of_toolkit() != 0 && all_.directories()[checkout_count_] != all_.directories().back();
}

std::string Roots::to_portable(std::string_view text) const {
  std::string portable = all_.to_portable(text);
  if (!is_toolkit_linked()) return portable;
  return replace_all(portable, numbered_root(checkout_count_ + 1), numbered_root(checkout_count_));
}

std::string Roots::without_toolkit(std::string_view text) const {
  std::string result(text);
  for (size_t index = all_.directories().size(); index-- > checkout_count_;)
    result = replace_all(result, all_.directories()[index] + '/', numbered_root(checkout_count_) + '/');
  return result;
}

}  // namespace kiln
