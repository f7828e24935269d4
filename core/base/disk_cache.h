#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

#include "core/base/fingerprint.h"

namespace quantscope {

// Results that outlive the process, a file each. The least recently used go first. Safe from any thread,
// and beside other processes. What cannot be read or written is simply missing.
class DiskCache {
 public:
  static constexpr int64_t kUsualBytes = 4'000'000'000;

  static DiskCache& shared();  // off until it gets a folder
  static std::filesystem::path usualFolder();

  void open(const std::filesystem::path& folder, int64_t mostBytes = kUsualBytes);  // empty turns it off
  bool isOn() const;

  // A key holds for this build of the program alone.
  std::optional<std::string> read(Fingerprint key) const;
  void write(Fingerprint key, std::string_view bytes) const;

 private:
  std::filesystem::path fileFor(Fingerprint key) const;
  void account(int64_t bytes) const;
  int64_t prune() const;  // returns the bytes that are left

  mutable std::mutex mutex_;
  std::filesystem::path folder_;
  int64_t mostBytes_ = 0;
  // As last listed, and written since. What other processes add is seen at the next listing.
  mutable std::optional<int64_t> bytes_;
};

}  // namespace quantscope
