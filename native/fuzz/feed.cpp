#include "parsers/feed.hpp"

#include "fuzz/harness.hpp"

using namespace streamapi;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::Input input({data, size});
  fuzz::check_cells(input, std::make_shared<FeedParser>());
  return 0;
}
