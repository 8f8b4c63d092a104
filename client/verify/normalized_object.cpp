#include "client/verify/normalized_object.h"

#include <array>
#include <cstdlib>

#include "client/verify/fatbin.h"
#include "common/base/text.h"
#include "common/formats/bytes.h"
#include "common/formats/coff.h"
#include "common/formats/elf_types.h"

namespace kiln {
namespace {

// Blanks nvcc's process id in tmpxft_0001e2a4_, and the hash of the path in a module id such as
// _1f0c93d2_4_a_cu. Both have a fixed length, so they move nothing else.
std::string masked(std::string_view bytes) {
  std::string text(bytes);
  for (size_t at = bytes.find('_'); at != std::string_view::npos; at = bytes.find('_', at + 1)) {
    const std::string_view rest = bytes.substr(at + 1, 16);
    if (rest.find_first_not_of("0123456789abcdef") != 8 || rest[8] != '_') continue;
    const size_t end = rest.find_first_not_of("0123456789", 9);
    const bool is_module_id = end > 9 && end < rest.size() && rest[end] == '_';
    if (is_module_id || bytes.substr(0, at).ends_with("tmpxft")) text.replace(at + 1, 8, 8, '0');
  }
  return text;
}

// One file's parts so far.
struct Dissection {
  std::string& part(const std::string& name) {
    allowance.spend(name.size());
    return parts[name];
  }

  std::string name_at(std::string_view names, uint64_t offset) {
    names = names.substr(offset);
    const std::string_view name = names.substr(0, names.find('\0'));
    allowance.spend(name.size() + 1);
    return masked(name);
  }

  Allowance allowance;
  NormalizedObject parts;
  bool is_in_fatbin = false;
};

template <typename... Numbers>
std::string bytes_of(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

bool is_elf64(std::string_view bytes) { return bytes.starts_with("\177ELF\2\1"); }

void add_parts(std::string_view bytes, const std::string& name, Dissection& file);

void add_ptx(std::string_view text, std::string& part) {
  bool is_debug = false;
  for (std::string_view line : split(text.substr(0, text.find('\0')), '\n')) {
    line = trimmed(line);
    is_debug |= line.starts_with(".section") && has_text(line, ".debug");
    if (!is_debug && !line.empty() && !line.starts_with(".file") && !line.starts_with("//"))
      part += masked(line) + '\n';
    if (is_debug && line.ends_with('}')) is_debug = false;
  }
}

// The loaded sections with their relocations and symbols, all by name: nvcc's process id changes their order.
void add_elf(std::string_view bytes, const std::string& prefix, Dissection& file) {
  const auto start = value_at<Elf64_Ehdr>(bytes, 0);
  const std::string_view table = bytes.substr(start.e_shoff);
  const auto header = [&](uint64_t index) { return value_at<Elf64_Shdr>(table, index * sizeof(Elf64_Shdr)); };
  const auto contents = [&](uint64_t index) {
    return bytes.substr(header(index).sh_offset, header(index).sh_size);
  };
  // Numbers that do not fit into the file's header are in the first section's.
  const uint64_t count = start.e_shnum != 0 ? start.e_shnum : header(0).sh_size;
  const uint64_t names = start.e_shstrndx != SHN_XINDEX ? start.e_shstrndx : header(0).sh_link;
  const auto name_of = [&](uint64_t index) { return file.name_at(contents(names), header(index).sh_name); };
  // A relocation section's own link is no guide: in CUDA 12's cubins it leads elsewhere.
  uint64_t symbols = 0;
  while (symbols < count && header(symbols).sh_type != SHT_SYMTAB) ++symbols;
  const auto is_loaded = [&](uint64_t index) {
    return index < count && (header(index).sh_flags & SHF_ALLOC) != 0;
  };
  const auto symbol_name = [&](uint64_t number) {
    const auto symbol = value_at<Elf64_Sym>(contents(symbols), number * sizeof(Elf64_Sym));
    const std::string name = file.name_at(contents(header(symbols).sh_link), symbol.st_name);
    return name.empty() && is_loaded(symbol.st_shndx) ? name_of(symbol.st_shndx) : name;
  };

  for (uint64_t index = 1; index < count; ++index) {
    const Elf64_Shdr section = header(index);
    const std::string name = prefix + name_of(index);
    if (section.sh_type == SHT_SYMTAB) {
      file.allowance.spend(contents(index).size());
      for (uint64_t number = 1; number < contents(index).size() / sizeof(Elf64_Sym); ++number) {
        const auto symbol = value_at<Elf64_Sym>(contents(index), number * sizeof(Elf64_Sym));
        if (symbol.st_info >> 4 == STB_LOCAL && !is_loaded(symbol.st_shndx)) continue;
        file.part(prefix + "symbol " + symbol_name(number)) +=
            bytes_of(symbol.st_info, symbol.st_other, symbol.st_value) +
            (is_loaded(symbol.st_shndx) ? name_of(symbol.st_shndx) : "");
      }
    } else if (section.sh_type == SHT_RELA || section.sh_type == SHT_REL) {
      if (!is_loaded(section.sh_info)) continue;
      const bool has_addend = section.sh_type == SHT_RELA;
      file.allowance.spend(contents(index).size());
      std::string& part = file.part(name);
      for (std::string_view rest = contents(index); !rest.empty();
           rest = rest.substr(has_addend ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel))) {
        const auto relocation = value_at<Elf64_Rel>(rest, 0);
        const auto type = static_cast<uint32_t>(relocation.r_info);
        part += bytes_of(relocation.r_offset, type, has_addend ? value_at<Elf64_Rela>(rest, 0).r_addend : 0) +
                symbol_name(relocation.r_info >> 32);
      }
    } else if (is_loaded(index) && section.sh_type == SHT_NOBITS) {
      file.part(name) += bytes_of(section.sh_size);
    } else if (is_loaded(index)) {
      add_parts(contents(index), name, file);
    }
  }
}

// The sections that reach a program with their relocations, and the external symbols. Not the time.
void add_coff(std::string_view bytes, Dissection& file) {
  constexpr uint32_t kRemoved = 0x800, kDiscardable = 0x200'0000;
  constexpr uint64_t kRelocationSize = 10;
  constexpr char kExternal = 2;
  const CoffHeader header(bytes);
  const uint64_t symbol_size = header.symbol_size;
  const std::string_view symbols = bytes.substr(header.symbols_offset, header.symbol_count * symbol_size);
  const std::string_view names = bytes.substr(header.names_offset());
  const auto symbol_name = [&](uint64_t number) {
    const std::string_view field = symbols.substr(number * symbol_size, 8);
    return value_at<uint32_t>(field, 0) == 0 ? file.name_at(names, value_at<uint32_t>(field, 4))
                                             : file.name_at(field, 0);
  };
  for (uint64_t index = 0; index < header.section_count; ++index) {
    const CoffSection section(bytes.substr(header.sections_offset + index * CoffSection::kSize));
    std::string name = file.name_at(section.name, 0);
    if (name.starts_with('/')) name = file.name_at(names, std::strtoul(name.c_str() + 1, nullptr, 10));
    if ((section.flags & (kRemoved | kDiscardable)) != 0 && name != ".drectve") continue;
    const std::string size = bytes_of(section.size);
    add_parts(section.offset == 0 ? std::string_view(size) : bytes.substr(section.offset, section.size), name,
              file);
    file.allowance.spend(section.relocation_count * kRelocationSize);
    for (uint64_t number = 0; number < section.relocation_count; ++number) {
      const std::string_view relocation = bytes.substr(section.relocations_offset + number * kRelocationSize);
      file.part("relocations of " + name)
          .append(relocation.substr(0, 4))
          .append(relocation.substr(8, 2))
          .append(symbol_name(value_at<uint32_t>(relocation, 4)));
    }
  }
  for (uint64_t number = 0; number < symbols.size() / symbol_size; ++number) {
    const std::string_view symbol = symbols.substr(number * symbol_size, symbol_size);
    if (symbol[symbol_size - 2] == kExternal)
      file.part("symbol " + symbol_name(number)) += symbol.substr(8, 4);
    number += static_cast<uint8_t>(symbol.back());  // Its auxiliary records.
  }
}

void add_parts(std::string_view bytes, const std::string& name, Dissection& file) {
  file.allowance.spend(bytes.size());
  // In a cubin, it is the program's own data.
  if (!is_fatbin(bytes) || file.is_in_fatbin) {
    file.part(name) += masked(bytes);
    return;
  }
  file.is_in_fatbin = true;
  for (const DeviceImage& image : images_in_fatbin(bytes, file.allowance)) {
    is_elf64(image.bytes) ? add_elf(image.bytes, image.name + ' ', file)
                          : add_ptx(image.bytes, file.part(image.name));
  }
  file.is_in_fatbin = false;
}

}  // namespace

NormalizedObject normalize_object(std::string_view bytes, bool is_from_nvcc) {
  // Far more than compilers need, even for an array that is nearly all zeros.
  Dissection file{Allowance((uint64_t{256} << 20) + 32 * uint64_t{bytes.size()})};
  NormalizedObject& parts = file.parts;
  try {
    if (is_coff(bytes)) {
      add_coff(bytes, file);
    } else if (is_elf64(bytes) && (is_from_nvcc || has_text(bytes, ".nvFatBinSegment"))) {
      add_elf(bytes, "", file);
    } else if (is_from_nvcc && has_text(bytes.substr(0, 1024), "\n.version ") && !is_fatbin(bytes)) {
      add_ptx(bytes, parts[""]);
    } else if (is_from_nvcc) {
      add_parts(bytes, "", file);
    }
  } catch (const std::logic_error&) {
    parts.clear();
  }
  if (parts.empty()) parts[""] = bytes;
  return std::move(parts);
}

// Without the compile times that it reports, and without directories, which steps spell differently.
std::string normalize_nvcc_text(std::string_view text) {
  std::string kept;
  for (const std::string_view line : split(text, '\n')) {
    if (has_text(line, "Compile time = ")) continue;
    for (const std::string_view word : split(line, ' ')) {
      const size_t start = word.find_first_of(kSlashes) == std::string_view::npos
                               ? word.find_first_not_of("\"'")
                               : word.find_last_of(kSlashes) + 1;
      kept += masked(word.substr(std::min(start, word.size()))) + ' ';
    }
    kept += '\n';
  }
  return kept;
}

}  // namespace kiln
