#include <random>

#include "daemon/store/store.h"
#include "tests/fakes/scratch.h"

namespace kiln {
namespace {

class StoreTest : public ScratchTest {
 protected:
  static Digest key(int number) { return digest_of(std::to_string(number)); }

  void add(Store& store, int number) {
    std::string noise(20'000, ' ');
    for (char& byte : noise) byte = static_cast<char>(random_());
    pb::Entry entry;
    entry.mutable_outputs()->add_files()->set_digest(store.put_file(put("object", noise)).raw());
    store.put_entry(key(number), entry);
    store.maintain();
  }

  static bool use(Store& store, int number) {
    const pb::Manifest manifest = store.manifest(key(number));
    if (manifest.entries().empty()) return false;
    const Digest id = Digest::from_raw(manifest.entries(0));
    pb::Entry entry;
    if (!store.read_entry(id, entry) || !store.has_outputs(entry.outputs())) return false;
    store.note_hit(key(number), id, entry.outputs());
    return true;
  }

  static uint64_t bytes_on_disk(const Store& store) {
    uint64_t bytes = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(store.blob_directory())) {
      if (entry.is_regular_file()) bytes += entry.file_size();
    }
    return bytes;
  }

  std::mt19937 random_{1};
};

TEST_F(StoreTest, EvictsTheLeastRecentlyUsedAcrossRestarts) {
  constexpr uint64_t kLimit = 150'000;
  for (int number = 0; number < 20; ++number) {
    Store store(root_);
    store.set_max_size(2 * kLimit);  // Half of so small a limit goes to the index and folders.
    add(store, number);
    ASSERT_TRUE(use(store, 0));
    store.maintain();
    EXPECT_LE(store.totals().size(), kLimit);
    EXPECT_LE(bytes_on_disk(store), store.totals().size());
  }
  Store store(root_);
  EXPECT_FALSE(use(store, 1));
  EXPECT_FALSE(use(store, 12));
  EXPECT_TRUE(use(store, 17));
  EXPECT_TRUE(use(store, 19));
}

TEST_F(StoreTest, TheEntryUsedLastComesFirstWheneverHitsAreRecorded) {
  Store store(root_);
  std::vector<Digest> ids;
  Digest last;
  for (int turn = 0; turn < 300; ++turn) {
    const auto choice = ids.empty() ? 0 : random_() % 3;
    if (choice == 0) {
      pb::Entry entry;
      entry.mutable_outputs()->set_compile_us(random_() % 8);
      last = ids.emplace_back(store.put_entry(key(1), entry));
    } else if (choice == 1) {
      last = ids[random_() % ids.size()];
      store.note_hit(key(1), last, {});
    } else {
      store.maintain();
    }
    ASSERT_EQ(store.manifest(key(1)).entries(0), last.raw()) << turn;
  }
}

TEST_F(StoreTest, ClearingLeavesNothingEvenWithHitsPending) {
  Store store(root_);
  add(store, 1);
  ASSERT_TRUE(use(store, 1));
  store.clear();
  store.maintain();
  EXPECT_FALSE(use(store, 1));
  EXPECT_EQ(store.totals().size(), 0U);
  EXPECT_EQ(bytes_on_disk(store), 0U);
  add(store, 1);
  EXPECT_TRUE(use(store, 1));
}

TEST_F(StoreTest, ASecondDaemonGetsAStoreOfItsOwn) {
  Store first(root_);
  Store second(root_);
  add(second, 1);
  EXPECT_TRUE(use(second, 1));
  EXPECT_FALSE(use(first, 1));
}

TEST_F(StoreTest, BlobsOfAnySizeComeBackWhole) {
  Store store(root_);
  for (const size_t size : {0, 1, 65'536, 131'072, 3'000'001}) {
    std::string original(size, 'a');
    for (size_t at = 0; at < size; at += 7) original[at] = static_cast<char>(random_());
    std::string copy;
    read_blob(store.blob_directory(), store.put_file(put("file", original)),
              [&](std::string_view part) { copy += part; });
    EXPECT_TRUE(copy == original) << size;
  }
}

}  // namespace
}  // namespace kiln
