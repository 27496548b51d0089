// A Bloom filter as plain bytes, which mean the same in every process:
//
//   number of probes: 1 byte | bits
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace streamapi {

// Indexes on disk hold these, so unlike hash_text it must never change.
std::uint64_t bloom_hash(std::string_view text);

// The hashes must be distinct. The filter is wrong about 1 in 2,000 absent ones, or more if
// `most_bytes` binds.
std::string make_bloom(std::span<const std::uint64_t> hashes, std::size_t most_bytes);

// Returns false only if the hash is absent. Bytes that are no filter may hold anything.
bool bloom_may_hold(std::string_view filter, std::uint64_t hash);

}  // namespace streamapi
