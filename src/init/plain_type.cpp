#include "init/plain_type.hpp"

#include <algorithm>

#include "init/structs.hpp"
#include "types/type.hpp"

namespace hone {
namespace {

Strings expanded(const Strings& type, const std::map<std::string, Strings>& aliases, int depth = 0) {
  Strings spelled;
  for (const std::string& word : type) {
    const auto alias = aliases.find(word);
    append(spelled, alias != aliases.end() && depth < 4 ? expanded(alias->second, aliases, depth + 1) : Strings{word});
  }
  return spelled;
}

std::string element_named(const std::string& word) {
  static const std::map<std::string, std::string> kElements = {{"float", "f32"},
                                                               {"double", "f64"},
                                                               {"half", "f16"},
                                                               {"__half", "f16"},
                                                               {"_Float16", "f16"},
                                                               {"__bf16", "bf16"},
                                                               {"nv_bfloat16", "bf16"},
                                                               {"__nv_bfloat16", "bf16"},
                                                               {"char", "i8"},
                                                               {"short", "i16"},
                                                               {"int", "i32"},
                                                               {"long", "i64"},
                                                               {"uchar", "u8"},
                                                               {"ushort", "u16"},
                                                               {"uint", "u32"},
                                                               {"ulong", "u64"},
                                                               {"int8_t", "i8"},
                                                               {"int16_t", "i16"},
                                                               {"int32_t", "i32"},
                                                               {"int64_t", "i64"},
                                                               {"uint8_t", "u8"},
                                                               {"uint16_t", "u16"},
                                                               {"uint32_t", "u32"},
                                                               {"uint64_t", "u64"},
                                                               {"size_t", "u64"},
                                                               {"ssize_t", "i64"},
                                                               {"__nv_fp8_e4m3", "e4m3"},
                                                               {"__nv_fp8_e5m2", "e5m2"},
                                                               {"ptrdiff_t", "i64"},
                                                               {"_Bool", "bool"},
                                                               {"signed", "i32"},
                                                               {"unsigned", "i32"}};
  return kElements.contains(word) ? kElements.at(word) : parse_type(word) ? word : "";
}

/// An array of structs is a tensor with one more dimension, if all their members have one type.
void take_members(PlainType& array, const std::vector<Declared>& members, const SourceFile& outline) {
  array.lanes = 0;
  for (const Declared& member : members) {
    const PlainType own = contains(member.type, "*") ? PlainType() : plain_type({"", member.type}, {}, outline);
    const int length = member.extents.empty()       ? 1
                       : member.extents.size() == 1 ? std::atoi(member.extents[0].c_str())
                                                    : 0;
    array.is_mixed =
        array.is_mixed || own.element.empty() || length < 1 || (array.lanes > 0 && own.element != array.element);
    array.element = own.element;
    array.lanes += own.lanes * length;
  }
  if (array.is_mixed) array.element.clear();
}

}  // namespace

PlainType plain_type(const Declared& parameter, const Item& function, const SourceFile& outline) {
  std::map<std::string, Strings> aliases = outline.aliases;
  aliases.insert({{"cuComplex", {"float2"}}, {"cuFloatComplex", {"float2"}}, {"cuDoubleComplex", {"double2"}}});
  for (const Declared& generic : function.template_parameters)
    aliases[generic.name] = {generic.default_value.empty() ? "float" : generic.default_value};
  Strings spelled = expanded(parameter.type, aliases);
  PlainType type;
  if (const auto complex = std::ranges::search(spelled, Strings{"complex", "<"});
      complex && spelled.end() - complex.end() > 1) {
    *complex.begin() = *complex.end() + '2';
    spelled.erase(complex.begin() + 1, complex.end() + 2);
  }
  for (const std::string& word : spelled) {
    if (word == "&" || word == "<" || word == "(" || word == "__local" || word == "local") return {};
    if (word == "*") ++type.pointers;
    if (type.pointers == 0 && (word == "const" || word == "__constant" || word == "constant")) type.is_const = true;
    const bool is_vector = element_named(word).empty() && word.back() >= '2' && word.back() <= '4';
    const std::string element = element_named(is_vector ? word.substr(0, word.size() - 1) : word);
    // In `long int` and `short unsigned`, the other word decides.
    if (element.empty() || (element == "i32" && !type.element.empty())) continue;
    type.element = element;
    type.lanes = is_vector ? word.back() - '0' : 1;
  }
  if (contains(spelled, "unsigned") && !type.element.empty()) type.element[0] = 'u';
  if (!parameter.extents.empty()) ++type.pointers;
  if (const auto* members = type.element.empty() && type.pointers > 0 ? members_of(spelled, outline) : nullptr)
    take_members(type, *members, outline);
  if (type.element.empty() && type.pointers > 0 && !type.is_mixed) type.element = kUnknown;
  return type;
}

}  // namespace hone
