/* The encoding of records. */
#include "event/api.h"
#include "recording/format.h"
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

static void encode_random(struct replay *replay, struct buffer *block, uint64_t seed) {
  struct codec codec = {0};
  uint64_t time = 0;
  for (size_t i = 0; i < COUNT; i++) {
    struct record *record = &replay->records[i];
    uint64_t dice = next_random(&seed);
    *record =
        (struct record){(uint16_t)(1 + dice % (RECORD_COUNT - 1)), (uint16_t)(dice >> 8 & 1),
                        (uint16_t)(dice >> 16), dice >> 32 & 7, time += dice >> (20 + i % 44)};
    for (int field = 0; field < RECORD_MAX_FIELDS; field++)
      record->field[field] = next_random(&seed) % 3 ? 5 : next_random(&seed) >> i % 64;
    memcpy(replay->texts[i], &dice, sizeof dice);
    encode_record(&codec, block, record, replay->texts[i]);
  }
}

START_TEST(random_records_come_back_as_they_were)
  {
    static struct replay replay;
    for (uint64_t seed = 0; seed < 10; seed++) {
      struct buffer block = {0};
      replay.next = 0;
      encode_random(&replay, &block, seed);
      ck_assert(decode_block((unsigned char *)block.data, block.length,
                             (struct record_sink){compare, &replay}));
      ck_assert_uint_eq(replay.next, COUNT);
      buffer_free(&block);
    }
  }
END_TEST

START_TEST(a_record_cut_anywhere_is_refused)
  {
    struct codec codec = {0};
    struct buffer block = {0};
    encode_record(&codec, &block,
                  &(struct record){RECORD_CALL, 1, 2, 4, 1000, .call = {300, 70000}}, "text");
    for (size_t length = 1; length < block.length; length++)
      ck_assert(
          !decode_block((unsigned char *)block.data, length, (struct record_sink){ignore, NULL}));
    buffer_free(&block);
  }
END_TEST

START_TEST(a_repeated_record_takes_its_tag_and_its_time)
  {
    struct codec codec = {0};
    struct buffer block = {0};
    struct record record = {RECORD_ENTER, 1, 2, 0, 1000, .enter = {3, UINT64_C(0x7ffd12345678)}};
    encode_record(&codec, &block, &record, NULL);
    record.time += 100;
    encode_record(&codec, buffer_clear(&block), &record, NULL);
    ck_assert_uint_eq(block.length, 2);
    buffer_free(&block);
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
