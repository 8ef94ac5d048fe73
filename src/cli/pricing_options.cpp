#include "cli/pricing_options.hpp"

#include <algorithm>
#include <iterator>

namespace hone {
namespace {

HourlyPrice parse_hourly_price(const std::string& text) {
  const Strings sides = split(text, '=');
  if (sides.size() != 2 || trim(sides[0]).empty())
    throw BadInput({"--price"}, "'{}' is not a device with its dollars for an hour; write it like H100=2.50",
                   printable(text));
  return {std::string(trim(sides[0])), parse_dollars(sides[1], "--price")};
}

/// The task's name, and then in any order its sizes, its types and `xCALLS`.
WorkItem parse_work_item(const std::string& text) {
  const Strings pieces = words(replace_all(text, ",", " "));
  const auto malformed = [&] {
    return BadInput({"--work"},
                    "'{}' is not a task with its sizes and calls; write it like rmsnorm,rows=64,cols=4096,x32",
                    printable(text));
  };
  if (pieces.empty()) throw malformed();
  WorkItem item{pieces.front()};
  Strings sizes;
  for (const std::string& piece : Strings(pieces.begin() + 1, pieces.end())) {
    const Strings sides = split(piece, '=');
    if (sides.size() == 2) {
      (parse_type(sides[1]) ? item.types : sizes).push_back(piece);
    } else if (piece.starts_with('x')) {
      item.calls = static_cast<double>(parse_whole(piece.substr(1), "--work", 1));
    } else {
      throw malformed();
    }
  }
  if (!sizes.empty()) item.shape = parse_shape(join(sizes, ","), {"--work"});
  return item;
}

}  // namespace

FlagList pricing_flags(PricingOptions& options) {
  return {list_flag("--price", "DEVICE=DOLLARS", "For an hour, to rank devices by cost; repeatable", options.prices),
          list_flag("--work", "TASK,AXIS=N,...,xCALLS", "What they are to do; repeatable", options.work),
          time_flag("--latency", "The most that all the work may take", options.latency_s)};
}

Pricing pricing_of(const PricingOptions& options, Archive& archive) {
  if (options.prices.empty() || options.work.empty())
    throw BadInput({}, "choosing a device needs both --price and --work; see `hone runs --help`");
  std::vector<HourlyPrice> prices;
  std::ranges::transform(options.prices, std::back_inserter(prices), parse_hourly_price);
  std::vector<WorkItem> items;
  std::ranges::transform(options.work, std::back_inserter(items), parse_work_item);
  const std::vector<DeviceTimes> devices = stored_times(archive, items);
  return price_work(items, devices, prices, options.latency_s ? std::optional(1e6 * *options.latency_s) : std::nullopt);
}

}  // namespace hone
