#include <fmt/format.h>
#include <zip.h>

#include <mutex>

#include "core/base/error.h"
#include "core/data/npy.h"
#include "core/data/readers.h"

namespace quantscope {
namespace {

constexpr zip_int64_t kMostMembers = 10'000;
constexpr zip_uint64_t kDeflateBestRatio = 1032;
constexpr int64_t kLargestPiece = 1 << 20;

[[noreturn]] void refuseDamaged(std::string_view cause) {
  throw InputError(fmt::format("The archive is truncated or damaged ({}). Copy or save it again.", cause));
}

// libzip lets only one thread at a time use an archive and its members.
struct Archive {
  Archive(const std::filesystem::path& path, ByteSource bytes) : file(std::move(bytes)) {
    int code = 0;
    zip.reset(zip_open(path.c_str(), ZIP_RDONLY, &code));
    if (!zip) refuseDamaged(code == ZIP_ER_NOZIP ? "its index is missing" : "its index cannot be read");
  }

  ByteSource file;
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip{nullptr, zip_discard};
  std::mutex mutex;
};

class Member {
 public:
  Member(std::shared_ptr<Archive> archive, zip_uint64_t index) : archive_(std::move(archive)) {
    const std::scoped_lock lock(archive_->mutex);
    zip_t* zip = archive_->zip.get();
    if (zip_stat_index(zip, index, 0, &status_) != 0) refuseDamaged(zip_strerror(zip));
    if (!isStored() && status_.comp_method != ZIP_CM_DEFLATE) {
      throw InputError(
          "The archive is compressed in a way that NumPy does not write. Save it with numpy.savez.");
    }
    if (status_.comp_size > static_cast<zip_uint64_t>(archive_->file.size) ||
        status_.size > status_.comp_size * (isStored() ? 1 : kDeflateBestRatio)) {
      refuseDamaged("an array is larger than the file can hold");
    }
    stream_ = zip_fopen_index(zip, index, 0);
    if (!stream_) refuseDamaged(zip_strerror(zip));
  }
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  ~Member() {
    const std::scoped_lock lock(archive_->mutex);
    zip_fclose(stream_);
  }

  bool isStored() const { return status_.comp_method == ZIP_CM_STORE; }
  int64_t size() const { return static_cast<int64_t>(status_.size); }

  // A compressed member can only be read in order.
  void read(int64_t offset, std::span<char> into) {
    archive_->file.text(0, 1);  // throws if the file has changed
    const std::scoped_lock lock(archive_->mutex);
    const bool placed = offset == position_ || zip_fseek(stream_, offset, SEEK_SET) == 0;
    position_ = offset + std::ssize(into);
    char beyond = 0;
    // libzip compares the checksum when a read finds the end.
    if (!placed || zip_fread(stream_, into.data(), into.size()) != std::ssize(into) ||
        (position_ == size() && zip_fread(stream_, &beyond, 1) != 0)) {
      const bool explained = zip_error_code_zip(zip_file_get_error(stream_)) != ZIP_ER_OK;
      refuseDamaged(explained ? zip_file_strerror(stream_) : "an array has the wrong length");
    }
  }

 private:
  std::shared_ptr<Archive> archive_;
  zip_stat_t status_{};
  zip_file_t* stream_ = nullptr;
  int64_t position_ = 0;
};

ByteSource bytesOf(const std::shared_ptr<Member>& member) {
  if (member->isStored()) {
    return {member->size(), [member](int64_t offset, std::span<char> into) { member->read(offset, into); }};
  }
  return spooledBytes(member->size(), [member, done = int64_t{0}]() mutable {
    // The pieces start small, since a folder's files are first opened only for their headers.
    std::string piece(std::min({done + 256, kLargestPiece, member->size() - done}), '\0');
    member->read(done, piece);
    done += std::ssize(piece);
    return piece;
  });
}

SampleFile readNpz(const std::filesystem::path& path, const ByteSource& bytes) {
  const auto archive = std::make_shared<Archive>(path, bytes);
  const zip_int64_t count = zip_get_num_entries(archive->zip.get(), 0);
  if (count > kMostMembers) {
    throw InputError(fmt::format(
        "It holds {} files. Save one array for each input, with the samples along axis 0.", count));
  }
  SampleFile file;
  for (zip_int64_t index = 0; index < count; ++index) {
    const char* written = zip_get_name(archive->zip.get(), index, ZIP_FL_ENC_RAW);
    std::string_view name = written ? written : "";
    if (!name.ends_with(".npy") || name.starts_with("__MACOSX/")) continue;
    name.remove_suffix(4);
    file.arrays.push_back(
        {std::string(name), [=] { return openNpy(bytesOf(std::make_shared<Member>(archive, index))); }});
  }
  if (file.arrays.empty() && count > 0) {
    throw InputError(
        "It is an archive with no NumPy array in it, perhaps from torch.save. Save the samples with "
        "numpy.savez.");
  }
  return file;
}

}  // namespace

SampleFile readNumpy(const std::filesystem::path& path, const ReadRequest&) {
  const ByteSource bytes = fileBytes(path);
  const std::string start = bytes.text(0, 32);
  if (start.empty()) throw InputError("The file is empty.");
  if (start.starts_with("PK")) return readNpz(path, bytes);
  if (start.starts_with("version https://git-lfs")) {
    throw InputError("It is a Git LFS pointer. Fetch the real file with `git lfs pull`.");
  }
  if (start.starts_with('\x80')) {
    throw InputError(
        "It is a Python pickle, which is never loaded because it can run code. Save it with numpy.save.");
  }
  return {.arrays = {namedArray("", openNpy(bytes))}};
}

}  // namespace quantscope
