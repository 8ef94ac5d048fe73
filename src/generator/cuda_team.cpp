#include "generator/cuda_team.hpp"

#include <algorithm>

#include "formula/simplify.hpp"
#include "generator/rows_in_lanes.hpp"
#include "generator/statements.hpp"

namespace hone {
namespace {

class TeamWriter {
 public:
  TeamWriter(KernelFile& file, const Fusion& fusion, TeamPlan plan)
      : file_(file),
        fusion_(fusion),
        plan_(std::move(plan)),
        streamed_(streamed_accesses(fusion)),
        loads_(plan_.vectors.width > 1 && file.is_tuned
                   ? "<hone::Cache::" +
                         file.tune_word(
                             "LOAD", {"normal", fusion.writes_of(false).empty() ? "l2_only" : "lasting", "streaming"}) +
                         ">"
                   : ""),
        stores_(plan_.vectors.width > 1 && file.is_tuned && !fusion.writes_of(false).empty()
                    ? "<hone::Cache::" + file.tune_word("STORE", {"normal", "streaming"}) + ">"
                    : ""),
        ahead_(fusion.look_back       ? file.tune("AHEAD", {1 << 20, 0})
               : takes_rows_in_turn() ? file.tune("AHEAD", {0, 2})
                                      : 0),
        context_(file.new_context()),
        function_(context_),
        row_loop_(function_.inner()),
        body_(fusion.team ? row_loop_ : function_),
        flat_(fusion.columns.size() == 1 ? fusion.columns[0] : index_variable("offset#flat", fusion.column_count())),
        lane_(index_variable("j#lane", plan_.vectors.width)) {
    if (plan_.has_rows_in_lanes) rows_.emplace(fusion, lane_, plan_.width);
  }

  void write() {
    const std::string loop = open_row();
    if (plan_.held != 0) hold_reads();
    if (ahead_ != 0) prefetch();
    if (!rows_) start_reads_of_row();
    for (const std::vector<RowReduction>& pass : fusion_.passes()) reduce(pass);
    if (const std::vector<TensorWrite> writes = fusion_.writes_of(true); !writes.empty()) {
      CodeBlock leader = body_.inner();
      rows_ ? rows_->write(leader, writes) : write_elements(leader, writes);
      body_.nest(fmt::format("if ({}.rank() == 0)", team_), leader);
    }
    if (fusion_.look_back) look_back(*fusion_.look_back);
    if (fusion_.scan) {
      scan(*fusion_.scan);
    } else if (!fusion_.writes_of(false).empty()) {
      body_.nest(fmt::format("{}.for_each([&](auto {})", row_, at_), stores()->vector, ");");
    }
    if (fusion_.team) function_.nest(loop, row_loop_);
    for (const auto& sums : column_sums_) function_.line("{}.store({});", row_, sums.second);
    file_.add_header("hone/team.cuh");
    file_.add_function(fusion_, plan_.comment, plan_.attributes, context_, function_, plan_.launch);
  }

 private:
  /// The body of a lambda that is called for each vector, and the loop over its lanes.
  struct Visit {
    explicit Visit(CodeBlock& outer) : vector(outer.inner()), lanes(vector.inner()) {}

    CodeBlock vector;
    CodeBlock lanes;
    /// What each read or index becomes in a lane.
    Terms from;
    Terms to;

    Term in_lane(const Term& term) const { return substituted(term, from, to); }
  };

  bool has_vectors() const { return plan_.vectors.width > 1; }

  /// Returns the head of the loop over a team's rows, if it has several.
  std::string open_row() {
    team_ = function_.claim("team");
    function_.line("const hone::{} {};", plan_.team, team_);
    if (fusion_.rows.size() > 1) function_.name_extents(fusion_.rows);
    function_.name_extents(fusion_.columns);
    const Term teams = fusion_.team_count();
    const bool is_exact = plan_.has_whole_blocks && is_nonnegative(Polynomial(teams) - 1) && teams->span.high < 0x1p27;
    const std::string number = team_ + ".row()" + (rows_ ? " * " + plan_.width : "");
    if (!is_exact) function_.line("if ({} >= {}) return;", number, function_.code(teams));
    const Term row = fusion_.rows.size() == 1 ? fusion_.rows[0] : index_variable("row#number", fusion_.row_count());
    Terms needed = fusion_.terms();
    if (fusion_.chunk) needed.push_back(*fusion_.chunk);
    std::string loop;
    if (fusion_.team) {
      function_.declare(*fusion_.team, team_ + ".row()");
      const std::string count = function_.code(row.extent());
      const std::string step = function_.code(teams);
      loop = fmt::format("for (long {0} = {1}.row(); {0} < {2}; {0} += {3})", body_.declare(row), team_, count, step);
    } else if (std::ranges::any_of(needed, [&](const Term& term) { return depends_on_any(term, fusion_.rows); })) {
      body_.line("const {} {} = {};", body_.type_of(row), body_.declare(row), number);
    }
    if (fusion_.rows.size() > 1) define_indices(body_, fusion_.rows, row, needed);
    declare_elements();
    return loop;
  }

  void declare_elements() {
    Term length = fusion_.column_count();
    if (fusion_.chunk) {
      first_ = labelled(*fusion_.chunk * fusion_.chunk_size, "first");
      length = operate(Operation::min, {fusion_.chunk_size, length - first_});
    }
    const bool is_short = fusion_.chunk || length->span.high < 0x1p30;
    Strings arguments = {team_, fmt::format("{}({})", is_short ? "int" : "long", function_.code(length))};
    if (plan_.vectors.ragged_start) arguments.push_back(function_.code(*plan_.vectors.ragged_start));
    row_ = function_.claim(fusion_.is_pointwise() ? "tile" : "elements");
    function_.line("const auto {} = hone::{}<{}, {}, {}>({});", row_, rows_ ? "make_rows" : "make_row", plan_.width,
                   to_string(plan_.held), to_string(plan_.unroll), join(arguments));
    at_ = function_.claim("at");
    for (const TensorWrite& write : fusion_.writes) {
      if (!write.is_summed) continue;
      const std::string& name = column_sums_[write.tensor] = function_.claim("column_sums");
      const std::string offset = function_.code(*fusion_.team * length);
      function_.line("auto {} = {}.sums(&{}[{}]);", name, row_, function_.tensor(write.tensor), offset);
    }
  }

  /// Where all column indices lie side by side, the offset needs none of them.
  Term by_flat_index(const Term& offset) const {
    const Term rest = (Polynomial(offset) - offset_of(fusion_.columns, extents_of(fusion_.columns))).term();
    return depends_on_any(rest, fusion_.columns) ? offset : rest + flat_;
  }

  void locate(CodeBlock& block, const Terms& terms) {
    if (std::ranges::none_of(
            terms, [&](const Term& term) { return term.depends_on(flat_) || depends_on_any(term, fusion_.columns); }))
      return;
    const std::string first = first_ == 0 ? "" : block.code(first_) + " + ";
    block.line("const {} {} = {}{}.index;", block.type_of(flat_), block.declare(flat_), first, at_);
    if (fusion_.columns.size() > 1) define_indices(block, fusion_.columns, flat_, terms);
  }

  std::string load(CodeBlock& block, const Term& read) {
    const std::string offset = block.code(by_flat_index(read[0]));
    return fmt::format("hone::load{}({}, &{}[{}])", contains(streamed_, read) ? loads_ : "", at_,
                       block.tensor(read->name), offset);
  }

  /// Memory then stays busy while the threads wait for each other.
  void prefetch() {
    const Term& index = fusion_.look_back ? flat_ : fusion_.rows[0];
    const Term later = labelled(index + (fusion_.look_back ? ahead_ : ahead_ * fusion_.team_count()), "later");
    Terms reads = parts_of(terms_of(fusion_.reductions), Operation::subscript);
    std::erase_if(reads, [&](const Term& read) {
      return !contains(streamed_, read) || !parts_of({read[0]}, Operation::subscript).empty();
    });
    Terms offsets = {later};
    for (const Term& read : reads) offsets.push_back(substituted(by_flat_index(read[0]), {index}, {later}));
    CodeBlock each = body_.inner();
    locate(each, offsets);
    each.line("if (!{} || {} >= {}) return;", to_string(ahead_), each.code(later), each.code(index.extent()));
    for (std::size_t i = 0; i < reads.size(); ++i) {
      const std::string offset = each.code(offsets[i + 1]);
      each.line("hone::prefetch(&{}[{}]);", each.tensor(reads[i]->name), offset);
    }
    body_.nest(fmt::format("{}.for_each([&](auto {})", row_, at_), each, ");");
  }

  /// A read that a row needs once, such as the element at its label, would otherwise start after the last reduction.
  void start_reads_of_row() {
    Terms later = fusion_.columns;
    for (const RowReduction& one : fusion_.reductions)
      append(later, {one.result, one.chosen_value, one.exp_sum.value_or(one.result)});
    for (const Term& reduction : parts_of(fusion_.terms(), Operation::reduction)) append(later, indices_of(reduction));
    for (const Term& read : parts_of(terms_of(fusion_.writes_of(true)), Operation::subscript)) {
      if (!depends_on_any(read, later)) body_.code(labelled(read, stem_of(read->name) + "_value"));
    }
  }

  bool is_loaded(const Term& read) const { return contains(has_vectors() ? plan_.vectors.accesses : streamed_, read); }

  /// What only the writes need is read when they are made.
  void hold_reads() {
    const Terms early = fusion_.is_pointwise() ? fusion_.terms() : terms_of(fusion_.reductions);
    for (const Term& read : parts_of(early, Operation::subscript)) {
      if (!is_loaded(read) || !contains(streamed_, read) || held_.size() == kMostHeldReads) continue;
      held_[read] = body_.claim(stem_of(read->name) + "_held");
      if (takes_rows_in_turn()) {
        hold_ahead(read);
        continue;
      }
      CodeBlock block = body_.inner();
      return_vector(block, read);
      body_.nest(fmt::format("const auto {} = {}.hold([&](auto {})", held_[read], row_, at_), block, ");");
    }
  }

  bool takes_rows_in_turn() const { return fusion_.team && fusion_.rows.size() == 1; }

  void return_vector(CodeBlock& block, const Term& read) {
    locate(block, {by_flat_index(read[0])});
    block.line("return {};", load(block, read));
  }

  void hold_ahead(const Term& read) {
    const Term& row = fusion_.rows[0];
    const std::string ahead = function_.claim(stem_of(read->name) + "_ahead");
    CodeBlock block = function_.inner();
    const std::string name = block.declare(row);
    return_vector(block, read);
    function_.nest(fmt::format("auto {} = {}.hold_ahead([&](auto {}, long {})", ahead, row_, at_, name), block, ");");
    const Strings rows = {body_.code(row), body_.code(row + fusion_.team_count()), body_.code(row.extent())};
    body_.line("const auto {} = {}.take({});", held_[read], ahead, join(rows));
  }

  /// Loads the vectors that `terms` read. `offsets` are those of vectors that will be stored.
  std::unique_ptr<Visit> visit(const Terms& terms, Terms offsets = {}) {
    if (rows_) rows_->hoist(body_, terms);
    auto visit = std::make_unique<Visit>(body_);
    Terms reads = parts_of(terms, Operation::subscript);
    std::erase_if(reads, [&](const Term& read) { return has_vectors() ? !is_loaded(read) : !held_.contains(read); });
    for (const Term& read : reads) {
      visit->from.push_back(read);
      visit->to.push_back(result_variable(fmt::format("element#{}", visit->to.size()), read));
      if (!held_.contains(read)) offsets.push_back(by_flat_index(read[0]));
    }
    const std::string lane = has_vectors() ? visit->lanes.declare(lane_) : "0";
    if (rows_) {
      rows_->enter(visit->lanes, visit->from, visit->to);
    } else if (has_vectors()) {
      visit->from.push_back(fusion_.columns.back());
      visit->to.push_back(fusion_.columns.back() + lane_);
    }
    Terms in_lanes;
    for (const Term& term : terms) in_lanes.push_back(visit->in_lane(term));
    append(offsets, in_lanes);
    locate(visit->vector, offsets);
    for (std::size_t i = 0; i < reads.size(); ++i) {
      const std::string vector =
          held_.contains(reads[i]) ? fmt::format("{}[{}]", held_[reads[i]], at_) : load(visit->vector, reads[i]);
      const std::string name = visit->vector.claim(stem_of(reads[i]->name) + "_at");
      visit->vector.line("const auto {} = {};", name, vector);
      const bool is_exact = is_floating(reads[i]->type) ? std::max(size_of(reads[i]->type), 4) == size_of(file_.real())
                                                        : size_of(reads[i]->type) < 4 || is_signed(reads[i]->type);
      const std::string element = fmt::format("{}[{}]", name, lane);
      lanes_of(*visit).declare(visit->to[i],
                               is_exact ? element : fmt::format("{}({})", body_.type_of(reads[i]), element));
    }
    lanes_of(*visit).share(in_lanes);
    return visit;
  }

  CodeBlock& lanes_of(Visit& visit) const { return has_vectors() ? visit.lanes : visit.vector; }

  void close_lanes(Visit& visit) const {
    if (has_vectors()) nest_lanes(visit.vector, visit.lanes, lane_, at_ + ".kWidth");
  }

  void reduce(const std::vector<RowReduction>& pass) {
    Strings states;
    for (const RowReduction& one : pass)
      states.push_back(one.exp_sum ? start_exps(one)
                       : rows_     ? rows_->start_reduction(body_, one)
                                   : body_.start_reduction(one.reducer, one.result->name, one.value, one.result));
    const std::unique_ptr<Visit> each = visit(terms_of(pass));
    Strings arrays;
    for (std::size_t i = 0; i < pass.size(); ++i) {
      arrays.push_back(pass[i].exp_sum ? fill_array(*each, "exponents", pass[i].value) : "");
      if (!pass[i].exp_sum)
        lanes_of(*each).accumulate(pass[i].reducer,
                                   rows_ ? fmt::format("{}[{}]", states[i], lane_in(*each)) : states[i],
                                   each->in_lane(pass[i].value), each->in_lane(pass[i].position));
    }
    close_lanes(*each);
    for (std::size_t i = 0; i < pass.size(); ++i) {
      if (pass[i].exp_sum) each->vector.line("{}.add({});", states[i], arrays[i]);
    }
    body_.nest(fmt::format("{}.for_each([&](auto {})", row_, at_), each->vector, ");");
    for (std::size_t i = 0; i < pass.size(); ++i) {
      if (rows_) {
        body_.line("{}.reduce_each({}, {});", team_, states[i], function_object_of(pass[i].reducer));
        continue;
      }
      body_.line("{0} = {1}.reduce({0}, {2});", states[i], team_,
                 pass[i].exp_sum ? "math::MergeExps{}" : function_object_of(pass[i].reducer));
      declare_result(body_, pass[i], states[i] + (pass[i].exp_sum ? ".largest" : ""));
      if (pass[i].exp_sum) body_.declare(*pass[i].exp_sum, states[i] + ".total()");
    }
  }

  std::string start_exps(const RowReduction& largest) {
    const std::string name = body_.claim("exps");
    body_.line("math::RunningExps<{}> {} = {{-INFINITY, 0}};", body_.type_of(largest.value), name);
    return name;
  }

  std::string lane_in(Visit& each) const { return has_vectors() ? each.lanes.code(lane_) : "0"; }

  /// Declares an array, and gives it each lane's value.
  std::string fill_array(Visit& each, const std::string& stem, const Term& value) {
    const std::string name = each.vector.claim(stem);
    each.vector.line("{} {}[{}.kWidth];", body_.type_of(value), name, at_);
    const std::string text = lanes_of(each).code(each.in_lane(value));
    lanes_of(each).line("{}[{}] = {};", name, lane_in(each), text);
    return name;
  }

  void store(Visit& each, const std::vector<TensorWrite>& as_vectors, std::vector<TensorWrite> singly) {
    Strings names;
    for (const TensorWrite& write : as_vectors)
      names.push_back(fill_array(each, stem_of(write.tensor) + "_at", write.value));
    for (TensorWrite& write : singly)
      write = {write.tensor, write.type, each.in_lane(write.offset), each.in_lane(write.value)};
    write_elements(lanes_of(each), singly);
    close_lanes(each);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (as_vectors[i].is_summed) {
        each.vector.line("{}.add({}, {});", column_sums_[as_vectors[i].tensor], at_, names[i]);
        continue;
      }
      const std::string offset = each.vector.code(by_flat_index(as_vectors[i].offset));
      each.vector.line("hone::store{}({}, &{}[{}], {});", stores_, at_, each.vector.tensor(as_vectors[i].tensor),
                       offset, names[i]);
    }
  }

  /// `running` names the results of a scan.
  std::unique_ptr<Visit> stores(const std::string& running = "") {
    std::vector<TensorWrite> as_vectors;
    std::vector<TensorWrite> singly;
    Terms terms;
    Terms offsets;
    for (const TensorWrite& write : fusion_.writes_of(false)) {
      const bool is_vector =
          write.is_summed || contains(plan_.vectors.accesses, element_of(write.tensor, write.type, {write.offset}));
      (is_vector ? as_vectors : singly).push_back(write);
      if (!write.is_summed) is_vector ? offsets.push_back(by_flat_index(write.offset)) : terms.push_back(write.offset);
      terms.push_back(write.value);
    }
    std::unique_ptr<Visit> each = visit(terms, offsets);
    if (fusion_.scan) lanes_of(*each).declare(fusion_.scan->result, fmt::format("{}[{}]", running, lane_in(*each)));
    store(*each, as_vectors, singly);
    return each;
  }

  void look_back(const LookBack& posted) {
    const RowScan& scan = *fusion_.scan;
    const Strings arguments = {team_,
                               body_.tensor(posted.posts),
                               body_.code(*fusion_.chunk),
                               body_.code(fusion_.reductions[0].result),
                               function_object_of(scan.reducer),
                               body_.code(scan.identity())};
    body_.line("const {} {} = hone::look_back({});", body_.type_of(posted.before), body_.declare(posted.before),
               join(arguments));
    file_.add_header("hone/look_back.cuh");
    file_.add_zeroing(posted.posts);
  }

  void scan(const RowScan& scan) {
    const std::string running = body_.claim(scan.result->name);
    const std::string terms = body_.claim("terms");
    const std::string results = body_.claim("results");
    {
      const std::unique_ptr<Visit> each = visit({scan.value});
      const std::string value = lanes_of(*each).code(each->in_lane(scan.value));
      lanes_of(*each).line("{}[{}] = {};", running, lane_in(*each), value);
      close_lanes(*each);
      body_.nest(fmt::format("const auto {} = [&](auto {}, auto& {})", terms, at_, running), each->vector, ";");
    }
    body_.nest(fmt::format("const auto {} = [&](auto {}, const auto& {})", results, at_, running),
               stores(running)->vector, ";");
    const std::string identity = body_.code(scan.identity());
    body_.line("{}.scan<{}, {}>({}, {}, {}, {});", row_, body_.type_of(scan.result),
               scan.is_reversed ? "hone::Direction::backward" : "hone::Direction::forward",
               function_object_of(scan.reducer), identity, terms, results);
  }

  static constexpr std::size_t kMostHeldReads = 4;

  KernelFile& file_;
  const Fusion& fusion_;
  const TeamPlan plan_;
  const Terms streamed_;
  /// The template arguments of loads and stores.
  const std::string loads_;
  const std::string stores_;
  /// What is prefetched: the row that the team will take so many turns later, or in a scan the chunk so many columns on.
  const Term ahead_;
  CodeContext context_;
  CodeBlock function_;
  CodeBlock row_loop_;
  /// The work on one row: the one or the other.
  CodeBlock& body_;
  /// Counts all the columns of a row.
  const Term flat_;
  const Term lane_;
  std::optional<RowsInLanes> rows_;
  /// The first column of a chunk.
  Term first_;
  std::string team_;
  std::string row_;
  std::string at_;
  std::map<Term, std::string> held_;
  /// By the tensor that they are summed into.
  std::map<std::string, std::string> column_sums_;
};

}  // namespace

void write_team(KernelFile& file, const Fusion& fusion, const TeamPlan& plan) {
  TeamWriter(file, fusion, plan).write();
}

}  // namespace hone
