// A row of elements that a team of threads shares, in vectors. team.cuh has the teams.
#ifndef HONE_SHARED_ROW_CUH
#define HONE_SHARED_ROW_CUH

#include <hone/math.hpp>
#include <hone/pack.cuh>

namespace hone {

enum class Direction { forward, backward };

/// What the lower ranks' values combine to, and what all do.
template <class Value>
struct Scanned {
  Value before, total;
};

/// Whether a place is among the vectors that a thread holds, the element that it holds at a ragged end, or neither.
enum class Kept { vector, loose, nowhere };

/// Where in its row a thread is: at kWidth elements from `index` on.
template <int kElements, Kept kWhere, class Index>
struct Place {
  static constexpr int kWidth = kElements;
  static constexpr Kept kKept = kWhere;
  Index index;
  int slot;
};

namespace detail {

// clang-format off
template <int kBytes> struct WordOf { using Type = uint4; };
template <> struct WordOf<8> { using Type = uint2; };
template <> struct WordOf<4> { using Type = unsigned; };
template <> struct WordOf<2> { using Type = unsigned short; };
template <> struct WordOf<1> { using Type = unsigned char; };
// clang-format on

}  // namespace detail

/// kSize elements as they lie in memory. Like a `Pack`, it stays in registers only if it is indexed with constants.
template <class Element, int kSize>
struct Vector {
  using Word = typename detail::WordOf<kSize * sizeof(Element)>::Type;
  static constexpr int kWords = kSize * sizeof(Element) / sizeof(Word);

  Word words[kWords];

  __device__ __forceinline__ Wide<Element> operator[](int i) const {
    if constexpr (detail::kIsBf16<Element> && kSize > 1) {
      const unsigned pair = reinterpret_cast<const unsigned*>(words)[i / 2];
      return __uint_as_float(i % 2 == 0 ? pair << 16 : pair & 0xffff0000);
    } else {
      return Wide<Element>(reinterpret_cast<const Element*>(words)[i]);
    }
  }
};

/// The address must be a multiple of the vector's size, or of 16 bytes. Only words of 16 bytes take a cache hint.
template <Cache kCache = Cache::normal, int kWidth, Kept kKept, class Index, class Element>
__device__ __forceinline__ Vector<Element, kWidth> load(Place<kWidth, kKept, Index>, const Element* from) {
  using Word = typename Vector<Element, kWidth>::Word;
  Vector<Element, kWidth> vector;
#pragma unroll
  for (int i = 0; i < vector.kWords; ++i) {
    if constexpr (sizeof(Word) == 16) {
      vector.words[i] = load<kCache>(reinterpret_cast<const unsigned*>(from) + 4 * i).bits;
    } else {
      vector.words[i] = reinterpret_cast<const Word*>(from)[i];
    }
  }
  return vector;
}

template <Cache kCache = Cache::normal, int kWidth, Kept kKept, class Index, class Element, class Value>
__device__ __forceinline__ void store(Place<kWidth, kKept, Index>, Element* to, const Value (&values)[kWidth]) {
  using Word = typename Vector<Element, kWidth>::Word;
  if constexpr (sizeof(Word) == 16) {
#pragma unroll
    for (int i = 0; i < kWidth; i += Pack<Element>::kSize)
      store<kCache>(to + i, Pack<Element>::from([&](int j) { return Wide<Element>(values[i + j]); }));
  } else {
    const auto pack = Pack<Element>::from([&](int j) { return Wide<Element>(j < kWidth ? values[j % kWidth] : 0); });
    Word word;
    memcpy(&word, &pack.bits, sizeof(Word));
    *reinterpret_cast<Word*>(to) = word;
  }
}

/// The element some places on from an aligned address, or back, out of the vector that holds it. Once `places` is a
/// constant, the compiler loads each vector only once.
template <int kWidth, class Element>
__device__ __forceinline__ Wide<Element> from_vector(const Element* aligned, int places) {
  const int lane = places & (kWidth - 1);
  return load<Cache::read_only>(Place<kWidth, Kept::nowhere, int>{}, aligned + (places - lane))[lane];
}

/// The same for the element at `column + places` of an aligned row of whole vectors, or the nearest that it has.
template <int kWidth, class Element, class Length, class Column>
__device__ __forceinline__ Wide<Element> from_row(const Element* row, Length length, Column column, int places) {
  const int lane = places & (kWidth - 1);
  const auto first = decltype(length + column){column} + (places - lane);
  const auto vector =
      load<Cache::read_only>(Place<kWidth, Kept::nowhere, int>{}, row + math::clamp_index(first, length - kWidth + 1));
  return first < 0 ? vector[0] : first < length ? vector[lane] : vector[kWidth - 1];
}

template <class Value, int kWidth, class Start = Value>
__device__ __forceinline__ void fill(Value (&values)[kWidth], Start value) {
#pragma unroll
  for (Value& one : values) one = value;
}

template <int kWidth, class Element, class Value>
__device__ __forceinline__ void store_vector(Element* aligned, const Value (&values)[kWidth]) {
  store(Place<kWidth, Kept::nowhere, int>{}, aligned, values);
}

/// In place of kUnroll, for a row that is passed over once. It then goes in whole batches of as many vectors as a thread
/// can hold, and the thread holds what is left over, so that no load ever waits for another.
constexpr int kInBatches = -1;

/// Made by `make_row` or `make_rows`. A vector goes kStep columns along.
template <int kWidth, int kStep, int kSlots, int kUnroll, bool kIsRagged, class Team, class Index>
class SharedRow {
 public:
  __device__ __forceinline__ SharedRow(const Team& team, Index length, int head)
      : team_(team), length_(length), head_(head), vectors_((length - head) / kStep) {
    const int most = kSlots * team.size();
    held_ = vectors_ <= most ? vectors_ : kUnroll == kInBatches ? vectors_ % most : most;
  }

  /// Calls visit(place) for each of this thread's places.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
    for_each_held(visit);
    if constexpr (kUnroll != 0) {
      constexpr int kBatch = kUnroll == kInBatches ? kSlots : kUnroll;
      const int stride = team_.size();
      Index vector = team_.rank() + held_;
#pragma unroll 1
      for (; vector + (kBatch - 1) * stride < vectors_; vector += kBatch * stride) {
#pragma unroll
        for (int i = 0; i < kBatch; ++i) visit(place<Kept::nowhere>(vector + i * stride));
      }
#pragma unroll 1
      for (; kUnroll > 1 && vector < vectors_; vector += stride) visit(place<Kept::nowhere>(vector));
    }
  }

  /// Keeps read(place) in registers for the places that are held. At others, indexing the result reads again.
  template <class Read>
  __device__ __forceinline__ auto hold(Read read) const {
    Held<Read> held{read};
    const auto keep = [&](auto at) {
      if constexpr (at.kKept == Kept::vector) held.vectors[at.slot] = read(at);
      if constexpr (at.kKept == Kept::loose) held.loose = read(at);
    };
    // There are too few predicates for many guarded loads to be under way at once.
    kSlots > 6 && held_ == kSlots* team_.size() ? for_each_held<true>(keep) : for_each_held(keep);
    return held;
  }

  /// The same for a team that takes several rows, with read(place, row). The next row's loads are under way while the team
  /// works on the one that `take` has returned.
  template <class Read>
  __device__ __forceinline__ auto hold_ahead(Read read) const {
    static_assert(!kIsRagged);
    Ahead<Read> ahead{*this, read};
    ahead.start(team_.row());
    return ahead;
  }

  /// Sums down the columns of the rows that this team takes, which start at zero and end in `row`. Those of the held
  /// places stay in registers until `store`.
  template <class Value>
  __device__ __forceinline__ auto sums(Value* row) const {
    static_assert(!kIsRagged);
    for_each([&](auto at) {
      const Value zeros[kWidth] = {};
      if constexpr (at.kKept == Kept::nowhere) hone::store(at, row + at.index, zeros);
    });
    return Sums<Value>{row};
  }

  template <class Totals>
  __device__ __forceinline__ void store(const Totals& sums) const {
    for_each_held([&](auto at) { hone::store(at, sums.row + at.index, sums.held[at.slot]); });
  }

  /// terms(place, values) gives the values at a place, and results(place, values) gets all up to each combined. A row
  /// that holds anything must fit, and go forward.
  template <class Value, Direction kDirection, class Operation, class Terms, class Results>
  __device__ __forceinline__ void scan(Operation operation, Value identity, Terms terms, Results results) const {
    Value carry = identity;
    constexpr bool kIsForward = kDirection == Direction::forward;
    const Index tail = head_ + vectors_ * kWidth;
    const auto scan_end = [&](bool is_head) {
      if constexpr (kIsRagged)
        scan_part<1, 1, kIsForward, Kept::nowhere>(is_head ? 0 : tail, is_head ? head_ : length_ - tail, operation,
                                                   identity, carry, terms, results);
    };
    scan_end(kIsForward);
    static_assert(kSlots == 0 || (kUnroll == 0 && kIsForward));
    scan_part<kWidth, kSlots + kUnroll, kIsForward, (kSlots > 0 ? Kept::vector : Kept::nowhere)>(
        head_, vectors_, operation, identity, carry, terms, results);
    scan_end(!kIsForward);
  }

 private:
  template <class Read>
  struct Held {
    Read read;
    decltype(read(Place<kWidth, Kept::vector, Index>{})) vectors[kSlots] = {};
    decltype(read(Place<1, Kept::loose, Index>{})) loose = {};

    template <class At>
    __device__ __forceinline__ auto operator[](At at) const {
      if constexpr (At::kKept == Kept::vector) return vectors[at.slot];
      if constexpr (At::kKept == Kept::loose) return loose;
      if constexpr (At::kKept == Kept::nowhere) return read(at);
    }
  };

  template <class Read>
  struct Ahead {
    const SharedRow& elements;
    Read read;
    decltype(read(Place<kWidth, Kept::vector, Index>{}, 0L)) vectors[kSlots] = {};

    __device__ __forceinline__ void start(long row) {
      elements.for_each_held([&](auto at) { vectors[at.slot] = read(at, row); });
    }

    __device__ __forceinline__ auto take(long row, long next, long rows) {
      const auto read_row = [read = read, row](auto at) { return read(at, row); };
      Held<decltype(read_row)> held{read_row};
#pragma unroll
      for (int slot = 0; slot < kSlots; ++slot) held.vectors[slot] = vectors[slot];
      if (next < rows) start(next);
      return held;
    }
  };

  template <class Value>
  struct Sums {
    Value* row;
    Value held[kSlots][kWidth] = {};

    template <class At>
    __device__ __forceinline__ void add(At at, const Value (&values)[kWidth]) {
#pragma unroll
      for (int j = 0; j < kWidth; ++j) {
        if constexpr (At::kKept == Kept::vector) held[at.slot][j] += values[j];
        if constexpr (At::kKept != Kept::vector) row[at.index + j] += values[j];
      }
    }
  };

  template <Kept kKept>
  __device__ __forceinline__ Place<kWidth, kKept, Index> place(Index vector, int slot = 0) const {
    return {head_ + vector * kStep, slot};
  }

  template <bool kIsFull = false, class Visit>
  __device__ __forceinline__ void for_each_held(Visit visit) const {
    if constexpr (kSlots > 0) {
#pragma unroll
      for (int slot = 0; slot < kSlots; ++slot) {
        if (const int vector = team_.rank() + slot * team_.size(); kIsFull || vector < held_)
          visit(place<Kept::vector>(vector, slot));
      }
    }
    if constexpr (kIsRagged) {
      const Index index = team_.rank() < head_ ? team_.rank() : team_.rank() + vectors_ * kWidth;
      if (index < length_) visit(Place<1, Kept::loose, Index>{index, 0});
    }
  }

  /// Of `count` vectors of kLanes elements from `first` on. A thread loads kBatch of them before it waits for any.
  template <int kLanes, int kBatch, bool kIsForward, Kept kKept, class Value, class Operation, class Terms,
            class Results>
  __device__ __forceinline__ void scan_part(Index first, Index count, Operation operation, Value identity, Value& carry,
                                            Terms terms, Results results) const {
    const auto at = [&](Index step, int slot) {
      return Place<kLanes, kKept, Index>{first + (kIsForward ? step : count - 1 - step) * kLanes, slot};
    };
#pragma unroll 1
    for (Index done = 0; done < count; done += kBatch * team_.size()) {
      const auto step = [&](int i) { return done + i * team_.size() + team_.rank(); };
      Value values[kBatch][kLanes];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) terms(at(step(i) < count ? step(i) : count - 1, i), values[i]);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const auto lane = [&](int j) -> Value& { return values[i][kIsForward ? j : kLanes - 1 - j]; };
#pragma unroll
        for (int j = 1; j < kLanes; ++j) lane(j) = operation(lane(j - 1), lane(j));
        const Scanned<Value> team = team_.scan(step(i) < count ? lane(kLanes - 1) : identity, operation, identity);
        const Value before = operation(carry, team.before);
#pragma unroll
        for (int j = 0; j < kLanes; ++j) lane(j) = operation(before, lane(j));
        carry = operation(carry, team.total);
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (step(i) < count) results(at(step(i), i), values[i]);
      }
      if constexpr (kKept == Kept::vector) return;
    }
  }

  const Team& team_;
  Index length_;
  int head_;
  Index vectors_;
  /// How many of them the team holds.
  int held_;
};

/// A row of whole, aligned vectors of kWidth elements. Each thread can hold its first kHeld elements in registers, and
/// takes the others kUnroll vectors at a time. With a kUnroll of 0 there must be no others.
template <int kWidth, int kHeld, int kUnroll, class Team, class Index>
__device__ __forceinline__ auto make_row(const Team& team, Index length) {
  return SharedRow<kWidth, kWidth, kHeld / kWidth, kUnroll, false, Team, Index>(team, length, 0);
}

/// A row of any length, which starts `offset` elements behind an aligned address. Unless it is only scanned, the team
/// needs twice as many threads as a vector has elements.
template <int kWidth, int kHeld, int kUnroll, class Team, class Index>
__device__ __forceinline__ auto make_row(const Team& team, Index length, long offset) {
  const int head = -offset & (kWidth - 1);
  return SharedRow<kWidth, kWidth, kHeld / kWidth, kUnroll, true, Team, Index>(team, length,
                                                                               head < length ? head : length);
}

/// kWidth rows that lie side by side, so that a vector is one column of them all. They cannot be scanned.
template <int kWidth, int kHeld, int kUnroll, class Team, class Index>
__device__ __forceinline__ auto make_rows(const Team& team, Index length) {
  return SharedRow<kWidth, 1, kHeld, kUnroll, false, Team, Index>(team, length, 0);
}

}  // namespace hone

#endif
