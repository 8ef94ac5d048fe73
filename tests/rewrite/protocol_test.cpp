#include "rewrite/protocol.hpp"

#include <gmock/gmock.h>

#include "support/bad_input.hpp"

namespace hone {
namespace {

Received read_in_pieces(Api api, std::string_view body, std::size_t size) {
  ResponseReader reader(api);
  for (std::size_t at = 0; at < body.size() && reader.feed(body.substr(at, size));) at += size;
  return reader.finish();
}

const std::string kOddStream =
    ": keep-alive\n\nid: 1\ndata:{\"choices\": [{\"delta\":\ndata: {\"content\": \"é\"}}]}\n\n"
    "data: {\"choices\": [{\"delta\": {\"content\": [{\"type\": \"text\", \"text\": \"!\"}]}}], \"error\": null}\n\n"
    "data: {\"choices\": null, \"usage\": {\"completion_tokens\": 2}}\n\ndata: [DONE]";

TEST(ResponseReader, ReadsEventsHoweverTheyAreSplitAndEnded) {
  for (const char* line_end : {"\n", "\r\n", "\r"}) {
    for (const std::size_t size : {1, 2, 7, 1000}) {
      const Received received = read_in_pieces(Api::openai, replace_all(kOddStream, "\n", line_end), size);
      EXPECT_TRUE(received.complete);
      EXPECT_EQ(received.completion.text, "é!");
      EXPECT_EQ(received.completion.output_tokens, 2);
    }
  }
}

TEST(ResponseReader, JoinsTextBlocksAndCountsCachedInput) {
  const Received received = read_in_pieces(Api::anthropic, R"({"content": [{"type": "text", "text": "a"},
      {"type": "redacted_thinking"}, {"type": "text", "text": "b"}],
      "usage": {"input_tokens": 5, "cache_read_input_tokens": 90}})",
                                           9);
  EXPECT_EQ(received.completion.text, "ab");
  EXPECT_EQ(received.completion.input_tokens, 95);
}

TEST(ResponseReader, SurvivesDamagedStreams) {
  Random random(1);
  int complete = 0;
  for (int i = 0; i < 500; ++i) {
    complete += read_in_pieces(i % 2 == 0 ? Api::openai : Api::anthropic, mutated(kOddStream, random), 16).complete;
  }
  EXPECT_THAT(complete, testing::AllOf(testing::Gt(0), testing::Lt(500)));
}

}  // namespace
}  // namespace hone
