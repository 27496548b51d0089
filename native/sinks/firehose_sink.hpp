// Records as Firehose messages. Each bears the time that the connection's stage has reached.
#pragma once

#include <memory>

#include "select/sink.hpp"
#include "stages/firehose.hpp"

namespace streamapi {

class FirehoseSink final : public Sink {
 public:
  static constexpr std::size_t kLongestMessage = 64 << 10;

  explicit FirehoseSink(std::shared_ptr<FirehoseFeed> feed) : feed_(std::move(feed)) {}
  void begin_pass() override { keys_.clear(); }
  void add(Record& record, const Line&, const Locator&) override;

 private:
  enum class Role { unbound, plain, id, type, pitr };
  struct BoundKey {
    Role role = Role::unbound;
    Type type = Type::string;
    std::string lead;  // ,"name":
  };

  const BoundKey& bind(Record& record, KeyId key);
  void write(Record& record);

  const std::shared_ptr<FirehoseFeed> feed_;
  std::vector<BoundKey> keys_;
};

}  // namespace streamapi
