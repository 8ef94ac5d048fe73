// Stands before every C++ and CUDA kernel. With it, one line makes the compiler write a function's parameter types
// into the binary, and another calls a host function from an array of pointers to its arguments.
#if !defined(__CUDACC_RTC__)
#include <utility>
#endif

namespace hone_shim {

using Word = unsigned long long;

template <class T>
constexpr char kKind = __is_enum(T) ? 'i' : 'o';
template <class T>
constexpr char kKind<T*> = 'p';
template <class T>
constexpr char kKind<T* __restrict__> = 'p';

// clang-format off
template <> constexpr char kKind<bool> = 'b';
template <> constexpr char kKind<float> = 'f';
template <> constexpr char kKind<double> = 'f';
template <> constexpr char kKind<char> = 'i';
template <> constexpr char kKind<signed char> = 'i';
template <> constexpr char kKind<short> = 'i';
template <> constexpr char kKind<int> = 'i';
template <> constexpr char kKind<long> = 'i';
template <> constexpr char kKind<long long> = 'i';
template <> constexpr char kKind<unsigned char> = 'u';
template <> constexpr char kKind<unsigned short> = 'u';
template <> constexpr char kKind<unsigned> = 'u';
template <> constexpr char kKind<unsigned long> = 'u';
template <> constexpr char kKind<unsigned long long> = 'u';
// clang-format on

// The kind and the size of what a pointer points to, if that is a complete type.
template <class T, class = Word>
constexpr Word kTarget = 'o';
template <class T>
constexpr Word kTarget<T, decltype(Word{sizeof(T)})> = Word{kKind<T>} | (sizeof(T) < 4096 ? sizeof(T) : 0) << 8;
template <class T>
constexpr Word kPointee = 'o';
template <class T>
constexpr Word kPointee<T*> = kTarget<T>;
template <class T>
constexpr Word kPointee<const T*> = kTarget<T>;

template <class T>
constexpr Word kDescription = Word{kKind<T>} | sizeof(T) << 8 | Word{alignof(T)} << 32 | kPointee<T> << 44;

template <Word kIndex, class... Parameters>
struct Signature {
  // "hone-sig" in little-endian letters.
  Word words[3 + sizeof...(Parameters)] = {0x6769732d656e6f68, kIndex, sizeof...(Parameters),
                                           kDescription<Parameters>...};
};

template <Word kIndex, class Result, class... Parameters>
Signature<kIndex, Parameters...> hone_describe(Result (*function)(Parameters...));

// A struct's members get a signature of their own.
template <Word kIndex, class... Members>
Signature<kIndex, Members...> hone_describe_members(const Members&... members);

template <Word kPlace, class... Types>
struct TypeAt {
  using Type = struct MoreArgumentsThanParameters;
};
template <Word kPlace, class First, class... Rest>
struct TypeAt<kPlace, First, Rest...> : TypeAt<kPlace - 1, Rest...> {};
template <class First, class... Rest>
struct TypeAt<0, First, Rest...> {
  using Type = First;
};

template <Word kPlace, Word kIndex, class... Types>
const typename TypeAt<kPlace, Types...>::Type& hone_value_at(Signature<kIndex, Types...> signature);

#if !defined(__CUDACC_RTC__)
template <class Result, class... Parameters, std::size_t... kPlaces>
void call(Result (*function)(Parameters...), void** arguments, std::index_sequence<kPlaces...>) {
  function(*static_cast<std::remove_reference_t<Parameters>*>(arguments[kPlaces])...);
}

template <class Result, class... Parameters>
void hone_call(Result (*function)(Parameters...), void** arguments) {
  call(function, arguments, std::index_sequence_for<Parameters...>());
}
#endif

}  // namespace hone_shim
