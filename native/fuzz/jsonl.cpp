#include "parsers/jsonl.hpp"

#include "fuzz/harness.hpp"

using namespace streamapi;

namespace {

// What goes out is JSON Lines itself. Read again with no rules, it must lack the hidden member.
void check_hidden_member(const fuzz::Input& input) {
  const auto parser = std::make_shared<JsonlParser>();
  Plan hiding;
  hiding.hidden = {"j.s"};
  fuzz::Input sent = input;
  sent.text = fuzz::check_reader(input, parser, hiding);
  if (sent.text.empty()) return;
  Plan seeking;
  seeking.query.where = Expression::has(seeking.add_field("j.s", /*raw=*/true));
  fuzz::require(fuzz::check_reader(sent, parser, seeking).empty(), "a hidden member stays hidden");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::Input input({data, size});
  fuzz::check_cells(input, std::make_shared<JsonlParser>());
  check_hidden_member(input);
  return 0;
}
