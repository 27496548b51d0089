// Drives a target without libFuzzer, so that it runs on any processor or emulator. The inputs are
// long enough for the vector loops, and made of the bytes that those look for.
#include <cstdio>
#include <random>

#include "fuzz/harness.hpp"
#include "scan/kernels.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace {

constexpr int kInputs = 400;
constexpr std::size_t kInputBytes = 6 << 10;
constexpr std::string_view kPlain[] = {"k", "t", "n", "s", "a", "1", "xyz ", "", "0123456789bcdef"};
constexpr std::string_view kSpecial[] = {"\t", "\n", "\"",   "\\",   ",",    "\r",
                                         "é",  "a",  "\x1f", "\x7f", "\xff", {"\0", 1}};

std::string make_input(std::mt19937& random) {
  const auto below = [&](std::size_t bound) { return random() % bound; };
  std::string input;
  for (int index = 0; index < 3; ++index) input += static_cast<char>(random() & random());
  // Most lines have the same number of cells, or nearly all would be malformed.
  const std::size_t cells = 1 + below(14), rarity = std::size_t{4} << below(8);
  const char delimiter = below(4) == 0 ? ',' : '\t';
  const bool is_json = below(3) == 0;
  while (input.size() < kInputBytes) {
    for (std::size_t cell = 1; cell <= cells; ++cell) {
      if (is_json) input.append(cell == 1 ? "{\"" : "\"").append(kPlain[cell % 9]).append("\":\"");
      do {
        input += below(rarity) == 0 ? kSpecial[below(std::size(kSpecial))]
                                    : kPlain[below(std::size(kPlain))];
      } while (below(3) == 0);
      if (is_json) input += cell == cells ? "\"}" : "\"";
      input += cell == cells ? '\n' : is_json ? ',' : delimiter;
    }
  }
  return input;
}

}  // namespace

int main() {
  const std::vector<std::string> kernels = streamapi::available_kernels();
  streamapi::fuzz::require(kernels.size() > 1, "there is a vector kernel to compare");
  std::mt19937 random(1);
  for (int count = 0; count < kInputs; ++count) {
    const std::string input = make_input(random);
    LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
  }
  std::printf("%s agrees with %s on %d inputs\n", kernels.back().c_str(), kernels.front().c_str(),
              kInputs);
}
