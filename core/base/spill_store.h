#pragma once

#include <memory>
#include <span>
#include <string_view>

namespace quantscope {

// Appended bytes, in memory while they are few and then in a temporary file that has no name. Copies share
// them. Failures throw Error.
class SpillStore {
 public:
  static constexpr int64_t kMemoryBytes = int64_t{8} << 20;

  SpillStore();

  int64_t size() const;
  void append(std::string_view bytes);
  void read(int64_t offset, std::span<char> into) const;  // from any thread, but not during an append()
  std::shared_ptr<std::byte[]> map();                     // all of them, from the file; it outlives the store

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace quantscope
