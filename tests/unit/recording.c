/* The encoding of records. */
#include "event/api.h"
#include "recording/decoder.h"
#include "recording/encoder.h"
#include "suite.h"

enum { COUNT = 3000 };

struct replay {
  struct record records[COUNT];
  char texts[COUNT][8];
  size_t next;
};

static void compare(void *context, const struct record *record, const char *text) {
  struct replay *replay = context;
  ck_assert_uint_lt(replay->next, COUNT);
  ck_assert_mem_eq(record, &replay->records[replay->next], record_size(record->type, 0));
  ck_assert_mem_eq(text, replay->texts[replay->next++], record->length);
}

static void ignore(void *context, const struct record *record, const char *text) {}

static bool decode(const struct buffer *block, size_t length, struct record_sink sink) {
  return decode_block((unsigned char *)block->data, length, sink, &(struct skipped){0});
}

/* An odd seed has few different headers, which keep their slots. An even one has too many. */
static void encode_random(struct replay *replay, struct encoder *encoder, uint64_t seed) {
  uint64_t time = 0, flags = seed % 2 ? 1 : 0xfc0f;
  for (size_t i = 0; i < COUNT; i++) {
    struct record *record = &replay->records[i];
    uint64_t dice = next_random(&seed);
    *record = (struct record){(uint16_t)(1 + dice % (RECORD_COUNT - 1)), (uint16_t)(dice >> 8 & 1),
                              (uint16_t)(dice >> 16 & flags), dice >> 32 & 7,
                              time += dice >> (20 + i % 44)};
    for (int field = 0; field < RECORD_MAX_FIELDS; field++)
      record->field[field] = next_random(&seed) % 3 ? 5 : next_random(&seed) >> i % 64;
    memcpy(replay->texts[i], &dice, sizeof dice);
    encode_record(encoder, record, replay->texts[i]);
  }
}

START_TEST(random_records_come_back_as_they_were)
  {
    static struct replay replay;
    struct encoder encoder = {0};
    struct buffer block = {0};
    for (uint64_t seed = 0; seed < 10; seed++) {
      replay.next = 0;
      encode_random(&replay, &encoder, seed);
      take_block_contents(&encoder, buffer_clear(&block));
      ck_assert(decode(&block, block.length, (struct record_sink){compare, &replay}));
      ck_assert_uint_eq(replay.next, COUNT);
    }
    buffer_free(&block);
    encoder_free(&encoder);
  }
END_TEST

START_TEST(a_record_cut_anywhere_is_refused)
  {
    struct encoder encoder = {0};
    struct buffer block = {0};
    struct record record = {RECORD_CALL, 1, 2, 4, 1000, .call = {300, 70000}};
    for (size_t cut = 0, whole = 2; cut < whole; cut++) {
      encode_record(&encoder, &record, "text");
      whole = encoder.records.length;
      encoder.records.length -= cut;
      take_block_contents(&encoder, buffer_clear(&block));
      ck_assert_int_eq(decode(&block, block.length, (struct record_sink){ignore, NULL}), cut == 0);
    }
    buffer_free(&block);
    encoder_free(&encoder);
  }
END_TEST

START_TEST(a_repeated_record_takes_its_tag_and_its_time)
  {
    struct encoder encoder = {0};
    struct record record = {RECORD_ENTER, 1, 2, 0, 1000, .enter = {3, UINT64_C(0x7ffd12345678)}};
    size_t before = 0;
    for (int i = 0; i < 3; i++, record.time += 100) {
      before = open_block_size(&encoder);
      encode_record(&encoder, &record, NULL);
    }
    ck_assert_uint_eq(open_block_size(&encoder) - before, 2);
    encoder_free(&encoder);
  }
END_TEST

/* A row put anywhere but at the end of its list would change what old recordings mean. */
START_TEST(the_numbers_of_format_1_stay_as_they_are)
  {
    ck_assert_int_eq(RECORD_SAVED_RUN, 30);
    ck_assert_int_eq(OBJECT_RANDOM, 25);
    ck_assert_int_eq(KIND_POOL_RANDOM, 29);
    ck_assert_int_eq(API_uv_fs_fchown, 118);
  }
END_TEST

UNIT_TESTS(random_records_come_back_as_they_were, a_record_cut_anywhere_is_refused,
           a_repeated_record_takes_its_tag_and_its_time, the_numbers_of_format_1_stay_as_they_are)
